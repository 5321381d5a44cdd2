package api

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
)

// loadOptions refuses what it does not know, since a misspelt "shadow" would put a policy in force.
func loadOptions(rawQuery string) (options []core.PolicyOption, _ error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, badRequest("The query is malformed: %v", err)
	}
	for name, values := range query {
		var option core.PolicyOption
		switch value := strings.TrimSpace(values[0]); {
		case name == "token", name == "node":
		case name == "param":
			option, err = paramsOption(values)
		case len(values) > 1:
			err = fmt.Errorf("%.40q is given twice", name)
		case name == "shadow":
			option, err = shadowOption(value)
		case name == "canary":
			option, err = canaryOption(value)
		default:
			err = fmt.Errorf("there is no option %.40q, only shadow, canary and param", name)
		}
		if err != nil {
			return nil, badRequest("%v", err)
		}
		if option != nil {
			options = append(options, option)
		}
	}
	if _, err := plugins.NewTerms(options...); err != nil {
		return nil, badRequest("%v", err)
	}
	return options, nil
}

func shadowOption(value string) (core.PolicyOption, error) {
	shadow, err := strconv.ParseBool(cmp.Or(value, "true"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("shadow must be true or false, and not %.40q", value)
	case shadow:
		return core.AsShadow(), nil
	}
	return nil, nil
}

func canaryOption(value string) (core.PolicyOption, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "%")), 64)
	if err != nil {
		return nil, fmt.Errorf("canary must be a percentage, such as 10, and not %.40q", value)
	}
	return core.AsCanary(percent), nil
}

func paramsOption(pairs []string) (core.PolicyOption, error) {
	params := map[string]string{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if _, repeated := params[name]; !found || name == "" || repeated {
			return nil, fmt.Errorf("each parameter must be NAME=VALUE with a name of its own, unlike %.40q", pair)
		}
		params[name] = strings.TrimSpace(value)
	}
	return core.WithParams(params), nil
}
