package runner

import (
	"maps"
	"reflect"
	"testing"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// FuzzDecode gives DecodeResult any message, since a step can write its own.
func FuzzDecode(f *testing.F) {
	for _, result := range []Result{
		{},
		{Texts: map[string]string{"a": "x\ny", "b": ""}, CommandMessage: "no disk"},
		{StartError: "not found"},
		{OutputProblem: &OutputProblem{Output: "a", Size: 5000}},
		{Refs: map[string]OutputRef{"a": {IsDir: true}}, Failure: &Failure{Reason: "r"}},
		{ResultBlob: &protocol.Blob{Key: "k", Size: 1}},
	} {
		f.Add(string(result.Encode()))
	}
	payloads := []string{
		"", "\n", "null\n", "{}", `{"sizes":{"a":-1}}` + "\n", `{"sizes":{"a":9223372036854775807,"b":1}}` + "\nx",
	}
	for _, payload := range payloads {
		f.Add(addChecksum(payload))
	}
	f.Add("a step's own words")
	f.Fuzz(func(t *testing.T, text string) {
		// Adding a valid checksum lets the fuzzer reach the code after that check.
		for _, message := range []string{text, addChecksum(text)} {
			result, err := DecodeResult(message)
			if err != nil {
				continue
			}
			if len(result.Refs) == 0 {
				result.Refs = nil
			}
			again, err := DecodeResult(string(result.Encode()))
			if err != nil || !reflect.DeepEqual(again, result) || !IsResult(message) {
				t.Fatalf("%q reads as %+v, and that as %+v, %v", message, result, again, err)
			}
		}
	})
}

// FuzzCut cuts a result as the kubelet does. The outputs must arrive whole or not at all, and the command's message
// must be shortened first.
func FuzzCut(f *testing.F) {
	f.Add("", "", "", uint16(0))
	f.Add("x\ny", "さよなら", "no disk", uint16(3))
	f.Add("x", "windlass1 00000000 {}\n", "n", uint16(2))
	f.Add("\xff\x00", "{}", "", uint16(1))
	f.Fuzz(func(t *testing.T, a, b, note string, cut uint16) {
		sent := Result{Texts: map[string]string{"a": a, "b": b}, CommandMessage: note}
		message := string(sent.Encode())
		lost := min(int(cut), len(message))
		got, err := DecodeResult(message[:len(message)-lost])
		if lost > len(note) {
			if err == nil {
				t.Fatalf("%q less %d bytes reads as %+v", message, lost, got)
			}
		} else if err != nil || !maps.Equal(got.Texts, sent.Texts) || got.CommandMessage != note[:len(note)-lost] {
			t.Fatalf("%q less %d bytes reads as %+v, %v", message, lost, got, err)
		}
	})
}
