package dashboard_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
)

func exampleNode() *core.Node {
	config := core.Config{Name: "store-1", Key: make([]byte, core.KeySize)}
	rand.Read(config.Key)
	node, err := core.Open(config)
	if err != nil {
		log.Fatal(err)
	}
	return node
}

// The URL holds the token, so it is all that a browser needs.
func ExampleServe() {
	node := exampleNode()
	defer node.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	url, err := dashboard.Serve(ctx, node)
	if err != nil {
		log.Fatal(err)
	}
	page, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer page.Body.Close()
	fmt.Println(page.Status, page.Header.Get("Content-Type"))
	// Output: 200 OK text/html; charset=utf-8
}

// The dashboard can be a part of your own server. Here a script reads its JSON API.
func ExampleNew() {
	node := exampleNode()
	defer node.Close()
	board := dashboard.New(node)
	defer board.Close()
	mux := http.NewServeMux()
	mux.Handle("/debug/lanes/", http.StripPrefix("/debug/lanes", board))
	server := httptest.NewServer(mux)
	defer server.Close()

	answer, err := http.Get(server.URL + "/debug/lanes/api/snapshot?token=" + board.Token())
	if err != nil {
		log.Fatal(err)
	}
	defer answer.Body.Close()
	var snapshot core.Snapshot
	if err := json.NewDecoder(answer.Body).Decode(&snapshot); err != nil {
		log.Fatal(err)
	}
	fmt.Println(snapshot.Node.Name, "has", snapshot.Totals.Endpoints, "endpoints")
	// Output: store-1 has 0 endpoints
}
