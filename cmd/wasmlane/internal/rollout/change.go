package rollout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
)

// TokenVariable is the environment variable that holds the admin token.
const TokenVariable = "WASMLANE_ADMIN_TOKEN"

// changeCommand completes a command that needs the admin token. prepare turns
// its arguments into the action and the addresses.
func changeCommand(cmd *cobra.Command, prepare func(args []string) (action, []string, error)) *cobra.Command {
	var f fleet
	var tokenFile string
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		act, addresses, err := prepare(args)
		if err != nil {
			return err
		}
		if f.token, err = readToken(tokenFile); err != nil {
			return err
		}
		return f.run(cmd, addresses, act, showChange)
	}
	f.addFlags(cmd)
	cmd.Flags().Var(flags.Text(&tokenFile, "FILE"), "token-file", "read the admin token from this file (default: $"+TokenVariable+")")
	return cmd
}

func readToken(path string) (string, error) {
	token := os.Getenv(TokenVariable)
	if path != "" {
		content, err := readFile(path, 4<<10)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		if token = string(content); strings.TrimSpace(token) == "" {
			return "", fmt.Errorf("--token-file: %s is empty", path)
		}
	}
	if strings.TrimSpace(token) == "" {
		return "", errors.New("a change needs the nodes' admin token, in " + TokenVariable + " or in a file named by --token-file")
	}
	return token, nil
}

func pushCommand() *cobra.Command {
	params := policyarg.Params{}
	var shadow bool
	var canary string
	cmd := changeCommand(&cobra.Command{
		Use:   "push FILE|stock:NAME ADDR...",
		Short: "Load a policy on running nodes",
		Example: `  wasmlane plugin push policy.wasm --shadow 10.0.0.5:7400 10.0.0.6:7400
  wasmlane plugin push policy.wasm --canary 10% --param limit=64k 10.0.0.5:7400`,
		ValidArgsFunction: policyarg.First(cobra.NoFileCompletions),
	}, func(args []string) (action, []string, error) {
		if len(args) < 2 {
			return nil, nil, errors.New("name the policy's file, and then the address that each node listens on")
		}
		wasm, err := policyarg.Read(args[0])
		if err != nil {
			return nil, nil, err
		}
		options := []core.PolicyOption{core.WithParams(params)}
		if shadow {
			options = append(options, core.AsShadow())
		}
		if canary != "" {
			percent, err := parsePercent(canary)
			if err != nil {
				return nil, nil, err
			}
			options = append(options, core.AsCanary(percent))
		}
		_, err = plugins.NewTerms(options...)
		return func(ctx context.Context, node core.Admin) (core.PolicyStatus, error) {
			return node.LoadPolicy(ctx, wasm, options...)
		}, args[1:], err
	})
	params.AddFlag(cmd)
	cmd.Flags().BoolVar(&shadow, "shadow", false, "only compare its answers with those of the policy in force")
	cmd.Flags().Var(flags.Text(&canary, "PERCENT"), "canary", "apply it to this share of each node's endpoints, such as 10%")
	return cmd
}

// parsePercent wants the sign below 1, where 0.5 could mean half of the endpoints.
func parsePercent(text string) (float64, error) {
	number, signed := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !signed && percent > 0 && percent < 1 {
		return 0, fmt.Errorf("--canary: want a percentage, such as 10%% or 0.5%%, and not %q", text)
	}
	return percent, nil
}

func promoteCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:     "promote ADDR...",
		Short:   "Put each node's shadow or canary in force",
		Example: "  wasmlane plugin promote 10.0.0.5:7400 10.0.0.6:7400",
	}, plainly(core.Admin.PromotePolicy))
}

func rollbackCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:     "rollback ADDR...",
		Short:   "Drop each node's shadow or canary, or else return to its last good policy",
		Example: "  wasmlane plugin rollback --token-file admin.token 10.0.0.5:7400",
	}, plainly(core.Admin.RollBackPolicy))
}

// plainly prepares a change whose only arguments are addresses.
func plainly(method func(core.Admin, context.Context) (core.PolicyStatus, error)) func([]string) (action, []string, error) {
	return func(args []string) (action, []string, error) {
		return func(ctx context.Context, node core.Admin) (core.PolicyStatus, error) { return method(node, ctx) }, args, nil
	}
}
