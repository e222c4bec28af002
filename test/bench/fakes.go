package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// nodeAddress is the address at which the test cluster's pods reach their node.
const nodeAddress = "10.244.0.1"

// schedulerNames gives the spec.schedulerName for each fake backend. No scheduler has these names, so the pods never
// reach the kubelet.
var schedulerNames = map[backend]string{instantNode: "instant", noNode: "nobody"}

// succeededPatch gives a pod the status that the kubelet would report after its container had exited with 0.
var succeededPatch = client.RawPatch(types.StrategicMergePatchType, []byte(
	`{"status":{"phase":"Succeeded","containerStatuses":[{"name":"main","image":"`+stepImage+`",`+
		`"state":{"terminated":{"exitCode":0,"reason":"Completed"}}}]}}`))

// startInstantNode starts a fake node, which marks each of its pods as succeeded with a single request.
func (b *bench) startInstantNode(ctx context.Context) error {
	ownPods := client.MatchingFields{"spec.schedulerName": schedulerNames[instantNode]}
	pods, err := b.watchFromNow(ctx, &corev1.PodList{}, ownPods)
	if err != nil {
		return fmt.Errorf("starting the instant node: %w", err)
	}
	queue := workqueue.NewTyped[*corev1.Pod]()
	go func() {
		defer queue.ShutDown()
		for event := range pods.ResultChan() {
			if event.Type == watch.Added {
				queue.Add(event.Object.(*corev1.Pod))
			}
		}
	}()
	for range concurrentRequests {
		go b.completePods(ctx, queue)
	}
	return nil
}

// completePods marks the pods in a queue as succeeded, until the queue is shut down.
func (b *bench) completePods(ctx context.Context, queue workqueue.TypedInterface[*corev1.Pod]) {
	for {
		pod, shutDown := queue.Get()
		if shutDown {
			return
		}
		err := b.Status().Patch(ctx, pod, succeededPatch)
		if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			log.Fatalf("the instant node: %v", err)
		}
		queue.Done(pod)
	}
}

// callServer answers the HTTP steps at once, and counts them.
type callServer struct {
	url   string
	calls atomic.Int64
}

func startCallServer(ctx context.Context) (*callServer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(nodeAddress, "0"))
	if err != nil {
		return nil, fmt.Errorf("this is not the test cluster's network; run `make bench`: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	server := &callServer{url: "http://" + listener.Addr().String()}
	countCall := func(http.ResponseWriter, *http.Request) { server.calls.Add(1) }
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(countCall)) // it returns an error when the listener is closed
	}()
	return server, nil
}
