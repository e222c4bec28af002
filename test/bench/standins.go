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

// nodeAddress is where the test cluster's pods reach their node.
const nodeAddress = "10.244.0.1"

// schedulers keeps pods from the real scheduler, and so from the kubelet.
var schedulers = map[venue]string{instantNode: "instant", noNode: "nobody"}

var succeed = client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil,
	`{"status":{"phase":"Succeeded","containerStatuses":[{"name":"main","image":%q,"state":{"terminated":{"exitCode":0,"reason":"Completed"}}}]}}`, image))

// standIn starts the instant node, which marks each of its pods Succeeded with one request.
func (b *bench) standIn(ctx context.Context) error {
	pods, err := b.changes(ctx, &corev1.PodList{}, client.MatchingFields{"spec.schedulerName": schedulers[instantNode]})
	if err != nil {
		return err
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
	for range atOnce {
		go func() {
			for pod, done := queue.Get(); !done; pod, done = queue.Get() {
				if err := b.Status().Patch(ctx, pod, succeed); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
					log.Fatalf("the instant node: %v", err)
				}
				queue.Done(pod)
			}
		}()
	}
	return nil
}

// server answers the HTTP steps at once, and counts them.
type server struct {
	url   string
	calls atomic.Int64
}

func serve(ctx context.Context) (*server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(nodeAddress, "0"))
	if err != nil {
		return nil, fmt.Errorf("this is not the test cluster's network; run `make bench`: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s := &server{url: "http://" + listener.Addr().String()}
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.calls.Add(1) })) // it ends with the listener
	}()
	return s, nil
}
