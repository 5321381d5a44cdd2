package api

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
)

func FuzzLoadOptions(f *testing.F) {
	for _, seed := range []string{"shadow", "shadow=false&canary=0.5%25", "canary=NaN", "param=a%3Db&param=c%3D", "token=x&node=y", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rawQuery string) {
		options, err := loadOptions(rawQuery)
		if err != nil {
			if statusOf(err) != http.StatusBadRequest {
				t.Errorf("%v gives the status %d", err, statusOf(err))
			}
			return
		}
		query, _ := url.ParseQuery(rawQuery)
		if terms, err := plugins.NewTerms(options...); err != nil || query.Has("canary") != (terms.Canary != nil) {
			t.Errorf("got %+v, %v", terms, err)
		}
	})
}
