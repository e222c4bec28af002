// Package names decides what the objects that Windlass makes are called, and keeps text within bounds.
package names

import (
	"crypto/sha256"
	"encoding/base32"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxLength  = validation.DNS1123LabelMaxLength
	hashLength = 10

	// MaxMessageBytes is the longest message that a status holds, in bytes. An Event's note allows 1,024.
	MaxMessageBytes = 900
)

// Hash returns a short digest of its parts that is valid in any name.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:hashLength])
}

// LabelValue returns an object's name as a label value.
func LabelValue(name string) string {
	if len(name) <= maxLength {
		return name
	}
	return join(name, Hash(name))
}

// Stage names the Stage that a run makes for one of its stages, in one round.
func Stage(run string, runUID types.UID, stage string, round int32) string {
	const runLength = 30 // leaves room to recognise the stage
	return join(trim(run, runLength)+"-"+stage, Hash(string(runUID), stage, strconv.Itoa(int(round))))
}

// Shard names the Stage that has a loop's items from an offset. It is listed right after the loop.
func Shard(loop string, loopUID types.UID, offset int32) string {
	const loopLength = 200 // leaves room in the 253 characters of an object's name
	return trim(loop, loopLength) + "-" + Hash(string(loopUID))[:hashLength/2] + "-" + strconv.Itoa(int(offset))
}

// Launch names a Stage's pod or TaskSet. The same launch always gets the same name, so it cannot
// exist twice.
func Launch(stage string, stageUID types.UID, number int32) string {
	return join(stage, Hash(string(stageUID))[:hashLength/2]+"-"+strconv.Itoa(int(number)))
}

// ItemLaunch is Launch for one item of a loop.
func ItemLaunch(stage string, stageUID types.UID, index, number int32) string {
	return join(stage, Hash(string(stageUID))[:hashLength/2]+"-"+strconv.Itoa(int(index))+"-"+strconv.Itoa(int(number)))
}

// ItemIndexOf returns the index that ItemLaunch put in a name.
func ItemIndexOf(name string) int32 {
	return LaunchNumberOf(name[:max(0, strings.LastIndex(name, "-"))])
}

// LaunchNumberOf returns the number that Launch put in a name. Unlike a label, it cannot be edited.
func LaunchNumberOf(name string) int32 {
	number, _ := strconv.ParseInt(name[strings.LastIndex(name, "-")+1:], 10, 32)
	return int32(number)
}

// Revision names the ControllerRevision that holds a run's frozen definition.
func Revision(run string, runUID types.UID, definitionHash string) string {
	return join(run, Hash(string(runUID), definitionHash))
}

// SlotRun names the run that a Workflow's trigger starts for a slot, which it shows in UTC.
func SlotRun(workflow string, workflowUID types.UID, trigger string, slot time.Time) string {
	const workflowLength = 26 // leaves room to recognise the trigger
	return join(trim(workflow, workflowLength)+"-"+trigger, slot.UTC().Format("20060102-1504-")+Hash(string(workflowUID), trigger))
}

// DeliveryRun names the run that a Workflow's trigger makes for one request, whose time it shows in UTC.
func DeliveryRun(workflow, trigger string, at time.Time, nonce string) string {
	const workflowLength = 24 // leaves room to recognise the trigger
	return join(trim(workflow, workflowLength)+"-"+trigger, at.UTC().Format("20060102-150405-")+Hash(nonce))
}

func join(prefix, suffix string) string {
	return trim(prefix, maxLength-len(suffix)-1) + "-" + suffix
}

func trim(name string, length int) string {
	return strings.TrimRight(strings.ReplaceAll(name[:min(len(name), length)], ".", "-"), "-")
}

// TruncateMiddle is Cut for a message that ends with its cause, as one from nested runs does: it drops the middle.
func TruncateMiddle(text string, limit int) string {
	if len(text) <= limit {
		return Truncate(text, limit)
	}
	return Truncate(text, limit/2) + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}

// Truncate shortens text to at most limit bytes of valid UTF-8, and marks the cut.
func Truncate(text string, limit int) string {
	const mark = "..."
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "?")
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
