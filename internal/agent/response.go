package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"unicode/utf8"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/storage/archive"
)

var errNoStorage = errors.New("an artifact needs the task's field shelf, which says where to store it")

// handleResponse reads a response, and returns the task's state after it. It returns an error if the connection broke.
func (c *call) handleResponse(
	ctx context.Context, request builtRequest, response *http.Response,
) (v1alpha1.State, error) {
	usage := bodyUsageOf(c.task)
	// If the body becomes an artifact, it is copied to a file as it arrives, with its secrets masked.
	var bodyPath string
	var bodyCopy io.Writer
	flushCopy := func() error { return nil }
	if usage.asArtifact {
		file, err := os.CreateTemp(c.sender.options.ScratchDir, "")
		if err != nil {
			err = fmt.Errorf("creating a file for the response: %w", err)
			return errorState(v1alpha1.ReasonTransferFailed, err), nil
		}
		bodyPath = file.Name()
		defer os.Remove(bodyPath)
		defer file.Close()
		_ = file.Chmod(0o644) // This becomes the artifact's mode.
		masking := c.masker.inOutputs.NewWriter(file)
		bodyCopy = masking
		flushCopy = masking.Flush
	}
	body, err := readBody(response, usage, bodyCopy, func() error { return c.largeBody.acquireForReading(ctx) })
	if errors.As(err, new(tooLargeError)) {
		return failedState(v1alpha1.ReasonBadResponse, err.Error()), nil
	}
	if err != nil {
		return v1alpha1.State{}, err
	}
	if err := flushCopy(); err != nil {
		return errorState(v1alpha1.ReasonTransferFailed, fmt.Errorf("writing the response to a file: %w", err)), nil
	}
	c.largeBody.acquireForParsing()
	return c.evaluateResponse(expr.HTTPExchange{
		Request:      request.Request,
		RequestBody:  string(request.body),
		Response:     response,
		ResponseBody: convertToUTF8(body, response.Header),
		ParseJSON:    usage.asJSON,
		Redact:       c.masker.inMessages.MaskString,
	}, bodyPath), nil
}

// evaluateResponse evaluates the task's conditions and, if they end the task, its outputs. The conditions see the
// response as it arrived. The outputs are stored, so they see it with its secrets masked.
//
// A call that failed also keeps the outputs that can be computed, so that later stages can tell what went wrong.
func (c *call) evaluateResponse(exchange expr.HTTPExchange, bodyPath string) v1alpha1.State {
	vars := c.vars.WithExchange(exchange)
	state := c.evaluateConditions(vars, exchange)
	if !state.Phase.Ended() {
		return state
	}
	if masked, changed := c.masker.maskResponse(exchange); changed {
		exchange = masked
		vars = c.vars.WithExchange(masked)
		if state.Reason == v1alpha1.ReasonExpression {
			state.Message = c.maskedConditionError(vars, masked)
		}
	}
	problem := c.collectOutputs(vars, exchange, bodyPath)
	if problem != nil && state.Phase == v1alpha1.PhaseSucceeded {
		return *problem
	}
	return state
}

// maskedConditionError evaluates the conditions again on the masked response, and returns their error message. The
// original message may quote only a part of a secret, which masking that message would not find.
func (c *call) maskedConditionError(vars expr.Vars, masked expr.HTTPExchange) string {
	if state := c.evaluateConditions(vars, masked); state.Reason == v1alpha1.ReasonExpression {
		return state.Message
	}
	return "a condition cannot be evaluated on a part of the response that repeats a Secret"
}

// collectOutputs sets the result's outputs, which always include the status code. If an output cannot be computed or
// stored, it returns the state that the task then has instead of a success.
func (c *call) collectOutputs(vars expr.Vars, exchange expr.HTTPExchange, bodyPath string) *v1alpha1.State {
	statusCode := strconv.Itoa(exchange.Response.StatusCode)
	source := outputs.Source{
		Texts:         map[string]string{outputs.StatusCode: statusCode},
		Evaluate:      true,
		MaxInlineSize: c.maxInlineSize,
		DescribeMissing: func(v1alpha1.Output) string {
			return "the response is not text: keep it as an output of type artifact, " +
				"or take base64.encode(bytes(response.body))"
		},
	}
	declared := slices.Clone(c.task.Outputs)
	for i, output := range declared {
		if output.Name == outputs.StatusCode && output.Value == nil {
			declared[i].Type = cmp.Or(output.Type, v1alpha1.TypeInteger)
		}
		if isBodyText(output) && utf8.Valid(exchange.ResponseBody) {
			source.Texts[outputs.Body] = string(exchange.ResponseBody)
		}
	}
	artifacts, uploadErr := c.uploadBodyArtifacts(bodyPath, exchange.Response.Header)
	source.Stored = artifacts

	collected, problem := outputs.Collect(declared, vars, source)
	if collected == nil {
		collected = v1alpha1.Values{}
	}
	if _, found := collected[outputs.StatusCode]; !found {
		collected[outputs.StatusCode] = v1alpha1.Value{Raw: []byte(statusCode)}
	}
	c.result.Outputs = collected
	if uploadErr != nil {
		return new(errorState(v1alpha1.ReasonTransferFailed, uploadErr))
	}
	return problem
}

// uploadBodyArtifacts uploads the file with the response's body, once for each output that keeps it as an artifact.
func (c *call) uploadBodyArtifacts(bodyPath string, header http.Header) (map[string]ref.Val, error) {
	artifacts := map[string]ref.Val{}
	for _, output := range c.task.Outputs {
		if !isBodyArtifact(output) {
			continue
		}
		if c.task.Storage == nil {
			return nil, errNoStorage
		}
		var size int64
		blob, err := c.sender.gateway.Put(c.gatewayCtx, c.storageScope(), output.Retain, func(w io.Writer) (err error) {
			size, err = archive.PackAndMeasure(w, bodyPath)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", output.Name, err)
		}
		artifacts[output.Name] = expr.NewArtifact(v1alpha1.Artifact{
			Blob: new(v1alpha1.Blob(blob)),
			Name: c.masker.inOutputs.MaskString(fileName(header, c.task.HTTP.URL)),
			Size: &size,
		})
	}
	return artifacts, nil
}
