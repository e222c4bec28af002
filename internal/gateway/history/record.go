package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	appsv1 "k8s.io/api/apps/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// formatVersion is the version of the record format. A reader refuses any other.
const formatVersion = 1

// Record is a finished run with the objects that it created, except for pods and TaskSets.
type Record struct {
	Run *v1alpha1.WorkflowRun
	// Revision holds the run's frozen definitions, if they were too large for its status.
	Revision *appsv1.ControllerRevision
	Stages   []*v1alpha1.Stage
	Nested   []*v1alpha1.WorkflowRun
}

// recordLine is one line of a stored record. A record is a sequence of JSON lines, compressed with zstd, so that it
// can be written and read one object at a time. The first line has Version and Run. Each later line has one of the
// other fields.
type recordLine struct {
	Version  int                        `json:"version,omitempty"`
	Run      *v1alpha1.WorkflowRun      `json:"run,omitempty"`
	Revision *appsv1.ControllerRevision `json:"revision,omitempty"`
	Stage    *v1alpha1.Stage            `json:"stage,omitempty"`
	Nested   *v1alpha1.WorkflowRun      `json:"nested,omitempty"`
}

// IsRecordable reports whether a run gets a record of its own. A nested run does not, because it is in the record of
// its outermost run. Nor does a run that was restored from a backup, because it must not replace its original's record.
func IsRecordable(run *v1alpha1.WorkflowRun) bool {
	_, isNested := run.Labels[v1alpha1.LabelRun]
	return !isNested && !v1alpha1.IsRestored(run)
}

// Read reads a whole record into memory.
func Read(r io.Reader) (*Record, error) {
	record := &Record{}
	run, err := scan(r, func(line recordLine) {
		switch {
		case line.Stage != nil:
			record.Stages = append(record.Stages, line.Stage)
		case line.Nested != nil:
			record.Nested = append(record.Nested, line.Nested)
		case line.Revision != nil:
			record.Revision = line.Revision
		}
	})
	if err != nil {
		return nil, err
	}
	record.Run = run
	return record, nil
}

// ReadRun reads only the run at the start of a record.
func ReadRun(r io.Reader) (*v1alpha1.WorkflowRun, error) { return scan(r, nil) }

// scan returns the run at the start of a record, and calls visit with each later line. If visit is nil, scan stops
// after the first line.
func scan(r io.Reader, visit func(recordLine)) (*v1alpha1.WorkflowRun, error) {
	decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, fmt.Errorf("reading a record: %w", err)
	}
	defer decompressor.Close()
	decoder := json.NewDecoder(decompressor)

	var header recordLine
	if err := decoder.Decode(&header); err != nil {
		return nil, fmt.Errorf("reading a record: %w", err)
	}
	if header.Version != formatVersion || header.Run == nil {
		return nil, fmt.Errorf("the record has format %d, and this program knows only %d: use a later Windlass",
			header.Version, formatVersion)
	}
	if visit == nil {
		return header.Run, nil
	}
	for {
		var line recordLine
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) {
			return header.Run, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading the record of %s: %w", header.Run.Name, err)
		}
		visit(line)
	}
}
