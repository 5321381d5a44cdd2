// Package api answers the JSON API, which docs/dashboard.md describes.
//
// The caller checks Host, Origin and the token for reading. A failure is answered in plain text.
package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/digest"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// AddReading adds the paths that change nothing.
func AddReading(mux *http.ServeMux, watcher monitor.Watcher) {
	mux.HandleFunc("GET /api/nodes", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, nodesOf(watcher.After(time.Now())))
	})
	mux.HandleFunc("GET /api/groups", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, digest.Groups(watcher.After(time.Now()).Nodes))
	})

	latest := func(r *http.Request) *monitor.Sample { return watcher.After(time.Now()).Node(addressIn(r)) }
	inFull := func(r *http.Request) *monitor.Sample {
		return monitor.AwaitDetail(r.Context(), watcher, addressIn(r), idIn(r))
	}
	mux.Handle("GET /api/snapshot", ofNode(inFull, func(w http.ResponseWriter, _ *http.Request, s *monitor.Sample) {
		answer(w, s.Snapshot)
	}))
	mux.Handle("GET /api/errors", ofNode(latest, func(w http.ResponseWriter, _ *http.Request, s *monitor.Sample) {
		answer(w, append([]core.ErrorRecord{}, s.Snapshot.Errors...))
	}))
	mux.Handle("GET /api/policy", ofNode(latest, func(w http.ResponseWriter, _ *http.Request, s *monitor.Sample) {
		answer(w, PolicyStatus(s.Snapshot))
	}))
	mux.Handle("GET /api/endpoints", ofNode(latest, searchEndpoints))
	mux.Handle("GET /api/endpoints/{id}", ofNode(inFull, oneEndpoint))
}

// ofNode gives handle the sample of a node that is answering.
func ofNode(sampleFor func(*http.Request) *monitor.Sample, handle func(http.ResponseWriter, *http.Request, *monitor.Sample)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch s := sampleFor(r); {
		case s == nil:
			http.Error(w, noSuchNode, http.StatusNotFound)
		case s.Silence != nil:
			http.Error(w, "The node is not answering: "+s.Silence.Error(), http.StatusBadGateway)
		case s.Taken.IsZero():
			http.Error(w, "The node has not answered yet.", http.StatusServiceUnavailable)
		default:
			handle(w, r, s)
		}
	}
}

// idIn gives monitor.Everything for a path without a well-formed id.
func idIn(r *http.Request) uint64 {
	id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64)
	return id
}

const noSuchNode = "No such node. On a job's dashboard, node= must be an address from api/nodes; on a node's own, leave it out."

func addressIn(r *http.Request) string { return strings.TrimSpace(r.URL.Query().Get("node")) }

// PolicyStatus is the part of a snapshot that is about policies.
func PolicyStatus(s core.Snapshot) core.PolicyStatus {
	return core.PolicyStatus{Node: s.Node.Name, Policy: s.Policy, Rollout: s.Rollout}
}

type node struct {
	Address string `json:"address"`
	Name    string `json:"name"`
	digest.Health
	LastAnswer time.Time `json:"last_answer,omitzero"`
	Error      string    `json:"error,omitempty"`
}

func nodesOf(round *monitor.Round) []node {
	nodes := make([]node, len(round.Nodes))
	for i, s := range round.Nodes {
		nodes[i] = node{Address: s.Address, Name: s.Snapshot.Node.Name, Health: digest.HealthOf(s), LastAnswer: s.Taken}
		if s.Silence != nil {
			nodes[i].Error = s.Silence.Error()
		}
	}
	return nodes
}

func searchEndpoints(w http.ResponseWriter, r *http.Request, s *monitor.Sample) {
	search, err := digest.ParseSearch(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	answer(w, search.Run(digest.Endpoints(s)))
}

func oneEndpoint(w http.ResponseWriter, r *http.Request, s *monitor.Sample) {
	if e, found := digest.FindEndpoint(s, idIn(r)); found {
		answer(w, e)
		return
	}
	http.Error(w, fmt.Sprintf("No endpoint has the id %.40q. It may have ended.", r.PathValue("id")), http.StatusNotFound)
}

func answer[T any](w http.ResponseWriter, value T) {
	body, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // It fails only if the client has left.
}
