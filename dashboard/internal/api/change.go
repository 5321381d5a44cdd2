package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
)

const (
	// adminHeader holds the admin token, percent-encoded. No form can set a header, and
	// another site's script may not without a consent that the dashboard never gives.
	adminHeader = "Wasmlane-Admin-Token"
	// changeTimeout has room for a slow upload and a slow compilation.
	changeTimeout = 2 * time.Minute
	// uploadsAtOnce bounds the memory that uploads hold. Further ones wait.
	uploadsAtOnce = 2
)

// An Admin changes one node's policy, as core.Admin does.
type Admin interface {
	LoadPolicy(ctx context.Context, wasm []byte, options ...core.PolicyOption) (core.PolicyStatus, error)
	PromotePolicy(ctx context.Context) (core.PolicyStatus, error)
	RollBackPolicy(ctx context.Context) (core.PolicyStatus, error)
}

// An AdminFunc returns the way to change the node at address for one who presents token.
// A refusal, by it or by the Admin, matches fs.ErrPermission.
type AdminFunc func(ctx context.Context, address, token string) (Admin, error)

// ErrNoSuchNode is what an AdminFunc returns for an address that is not watched.
var ErrNoSuchNode error = &requestError{http.StatusNotFound, noSuchNode}

// A requestError is a fault in the request, which no node has seen.
type requestError struct {
	status int
	text   string
}

func (e *requestError) Error() string { return e.text }

func badRequest(format string, args ...any) error {
	return &requestError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

type change func(http.ResponseWriter, *http.Request, Admin) (core.PolicyStatus, error)

// AddChanges adds the paths that change a policy.
func AddChanges(mux *http.ServeMux, adminOf AdminFunc) {
	uploads := semaphore.NewWeighted(uploadsAtOnce)
	mux.Handle("POST /api/policy/load", adminOf.serve(func(w http.ResponseWriter, r *http.Request, admin Admin) (core.PolicyStatus, error) {
		if err := uploads.Acquire(r.Context(), 1); err != nil {
			return core.PolicyStatus{}, err
		}
		defer uploads.Release(1)
		return load(w, r, admin)
	}))
	mux.Handle("POST /api/policy/promote", adminOf.serve(func(_ http.ResponseWriter, r *http.Request, admin Admin) (core.PolicyStatus, error) {
		return admin.PromotePolicy(r.Context())
	}))
	mux.Handle("POST /api/policy/rollback", adminOf.serve(func(_ http.ResponseWriter, r *http.Request, admin Admin) (core.PolicyStatus, error) {
		return admin.RollBackPolicy(r.Context())
	}))
}

func (adminOf AdminFunc) serve(apply change) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
		defer cancel()
		token, err := url.PathUnescape(r.Header.Get(adminHeader))
		if token = strings.TrimSpace(token); token == "" || err != nil {
			http.Error(w, "A change needs the admin token, percent-encoded, in the header "+adminHeader+".", http.StatusForbidden)
			return
		}
		var status core.PolicyStatus
		admin, err := adminOf(ctx, addressIn(r), token)
		if err == nil {
			// The server's own deadlines are meant for pages. A server that cannot move them keeps them.
			control := http.NewResponseController(w)
			_ = control.SetReadDeadline(time.Now().Add(changeTimeout))
			_ = control.SetWriteDeadline(time.Now().Add(changeTimeout + time.Second))
			status, err = apply(w, r.WithContext(ctx), admin)
		}
		if err != nil {
			http.Error(w, strings.TrimPrefix(err.Error(), "wasmlane: "), statusOf(err))
			return
		}
		answer(w, status)
	}
}

func statusOf(err error) int {
	if bad, ok := errors.AsType[*requestError](err); ok {
		return bad.status
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return http.StatusForbidden
	case errors.Is(err, core.ErrNotSent), errors.Is(err, core.ErrOutcomeUnknown), core.ClassOf(err) != core.Permanent:
		return http.StatusBadGateway
	}
	return http.StatusUnprocessableEntity
}

var errTooLarge = &requestError{http.StatusRequestEntityTooLarge, fmt.Sprintf("A policy may have %d MiB at most.", plugins.MaxModule>>20)}

func load(w http.ResponseWriter, r *http.Request, admin Admin) (none core.PolicyStatus, _ error) {
	options, err := loadOptions(r.URL.RawQuery)
	if err != nil {
		return none, err
	}
	if r.ContentLength > plugins.MaxModule {
		return none, errTooLarge
	}
	wasm, err := io.ReadAll(http.MaxBytesReader(w, r.Body, plugins.MaxModule))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return none, errTooLarge
	} else if err != nil {
		return none, badRequest("The upload broke off: %v", err)
	}
	return admin.LoadPolicy(r.Context(), wasm, options...)
}
