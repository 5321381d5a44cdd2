// This file is what the manual's snippets may take for granted.
package snippet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group"
	"github.com/wasmlane/wasmlane/core/typed"
	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/etcd"
	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

var (
	ctx context.Context
	err error
	t   *testing.T

	node  *core.Node
	ep    *core.Endpoint
	call  core.Call
	key   core.Key
	g     *group.Group
	store *etcd.Store

	mux       *http.ServeMux
	server    *http.Server
	mine      []tls.Certificate
	authority *x509.CertPool

	a, b, buffer, data, header, name, object, payload, src, wasm []byte

	gradients           []float32
	offset, size, trips int
	limit               uint64

	choose    func(sdk.SelectInput) sdk.Plan
	fill, sum func([]byte)
	place     func(name []byte, size int) []byte
)
