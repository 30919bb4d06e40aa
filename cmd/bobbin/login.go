package main

import (
	"cmp"
	"os"
	"time"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/client/login"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/protocol"
)

type loginOptions struct {
	browser, device, kerberos bool
	port                      uint16
}

func newLoginCommand() *cobra.Command {
	var o loginOptions
	cmd := withJSONFlag(&cobra.Command{
		Use:   "login",
		Short: "Sign in with your company's account, for the commands that follow",
		Long: "Sign in at the cluster's OpenID Connect provider: in a browser if there is a display, and else with a\n" +
			"code on another device. If the cluster has only Kerberos, use the ticket from kinit.\n\n" +
			"The token is kept under ~/.bobbin/logins, for this cluster alone. No client file is changed.",
		Example: "  export BOBBIN_CONFIG=/etc/bobbin/public.json\n  bobbin login",
		Args:    cobra.NoArgs,
		RunE:    o.run,
	})
	flags := cmd.Flags()
	flags.BoolVar(&o.browser, "browser", false, "use a browser on this host, even if there is no display to open one on")
	flags.BoolVar(&o.device, "device", false, "approve the sign-in on another device")
	flags.BoolVar(&o.kerberos, "kerberos", false, "use the Kerberos ticket, even if the cluster has a provider")
	flags.Uint16Var(&o.port, "port", 0,
		"wait for the browser at this `port` of 127.0.0.1 (default: bobbin.oidc.login-port, or any)")
	cmd.MarkFlagsMutuallyExclusive("browser", "device", "kerberos")
	cmd.MarkFlagsMutuallyExclusive("port", "device", "kerberos")
	return cmd
}

// clientFile has neither BOBBIN_TOKEN nor a saved login in it, so a damaged login can be replaced.
func clientFile() (protocol.Config, error) {
	path, err := protocol.ConfigPath()
	if err != nil {
		return protocol.Config{}, err
	}
	config, err := protocol.ReadConfig(path)
	return config, errors.WithHint(errors.Wrap(err, "find a cluster"), "Set BOBBIN_CONFIG to the cluster's public.json.")
}

func (o *loginOptions) run(cmd *cobra.Command, _ []string) error {
	file, err := clientFile()
	if err != nil {
		return err
	}
	signedIn := file
	if signedIn.Token, err = o.signIn(cmd, file); err != nil {
		return err
	}
	c, err := client.Connect(cmd.Context(), signedIn)
	if err != nil {
		return err
	}
	defer c.Close()
	own, err := c.OwnToken(cmd.Context())
	if err != nil {
		return err
	}
	// By this host's clock, which is the one that later commands have.
	left, err := c.TokenLifeLeft(cmd.Context())
	if err != nil {
		return err
	}
	earlier, _ := file.SavedLogin() // One that is damaged is only replaced.
	if err := file.SaveLogin(protocol.Login{Token: signedIn.Token, Expires: time.Now().Add(left)}); err != nil {
		return err
	}
	revokeEarlier(cmd, c, earlier)
	noteOtherToken(cmd, file)
	return printChange(cmd, own,
		"Signed in as "+own.GetUser()+", with the role "+own.GetRole()+", until "+localTime(own.GetExpiryTime())+".")
}

// revokeEarlier ends the login that has been replaced, which no logout could. The same ticket gives the same token.
func revokeEarlier(cmd *cobra.Command, c *client.Client, earlier protocol.Login) {
	holder, err := auth.Holder(earlier.Token)
	if err != nil || holder.TokenID == c.Conn().Self().TokenID || time.Now().After(earlier.Expires) {
		return
	}
	if _, err := c.RevokeTokenValue(cmd.Context(), &protocol.TokenValue{Credential: earlier.Token}); err != nil {
		printNote(cmd, "your earlier login was not revoked, so a copy would work until "+
			localTime(earlier.Expires.UnixMilli())+": "+err.Error())
		return
	}
	printNote(cmd, "your earlier login has ended, with the console sessions and Hadoop tokens that it bought")
}

func (o *loginOptions) signIn(cmd *cobra.Command, file protocol.Config) (token string, _ error) {
	if o.kerberos {
		return client.KerberosToken(cmd.Context(), file)
	}
	cluster, err := login.At(file)
	if err != nil {
		return "", err
	}
	methods, err := cluster.Methods(cmd.Context())
	inBrowser := o.browser || o.port != 0
	switch {
	case err != nil:
		return "", err
	case methods.Provider == "" && !methods.Kerberos:
		return "", errors.WithHint(errors.New("the cluster has neither an OpenID Connect provider nor Kerberos"),
			"Set BOBBIN_TOKEN to a token that an admin made with `bobbin token create`.")
	case methods.Provider == "" && !inBrowser && !o.device:
		return client.KerberosToken(cmd.Context(), file)
	case inBrowser || hasDisplay() && !o.device:
		return cluster.InBrowser(cmd.Context(), cmp.Or(int(o.port), methods.LoginPort), func(link string) {
			if err := openBrowser(link); err != nil {
				printNote(cmd, "no browser was opened: "+err.Error())
			}
			printNote(cmd, "sign in with "+methods.Provider+" in a browser on this host, at "+link)
		})
	}
	show := func(link, code string) {
		printNote(cmd, "on any device, sign in with "+methods.Provider+" and the code "+code+", at "+link)
	}
	return cluster.OnDevice(cmd.Context(), show, func(err error) { printNote(cmd, "still waiting: "+err.Error()) })
}

// noteOtherToken says if commands will act as someone whom a login neither makes nor ends.
func noteOtherToken(cmd *cobra.Command, file protocol.Config) {
	if _, set := os.LookupEnv(protocol.EnvToken); set {
		printNote(cmd, "BOBBIN_TOKEN is set, and commands use that until you unset it")
	} else if file.Token != "" {
		printNote(cmd, "the client file has a token of its own, and commands use that until BOBBIN_CONFIG names public.json")
	}
}

func newLogoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "End the sign-in that 'bobbin login' made",
		Long: "Revoke the token that 'bobbin login' kept for this cluster, and delete it. The console sessions and\n" +
			"Hadoop tokens that it bought end too. Your applications run on.",
		Args: cobra.NoArgs,
		RunE: logout,
	}
}

func logout(cmd *cobra.Command, _ []string) error {
	file, err := clientFile()
	if err != nil {
		return err
	}
	defer noteOtherToken(cmd, file)
	saved, err := file.SavedLogin()
	// It leaves this host whether or not the cluster answers.
	if err := cmp.Or(file.ForgetLogin(), err); err != nil {
		return err
	}
	if saved.Token == "" {
		return printLine(cmd, "You have no login at this cluster.")
	}
	signedIn := file
	signedIn.Token = saved.Token
	c, err := client.Connect(cmd.Context(), signedIn)
	if err == nil {
		defer c.Close()
		_, err = c.RevokeTokenValue(cmd.Context(), &protocol.TokenValue{Credential: saved.Token})
	}
	if err != nil && !errors.Is(err, protocol.ErrUnauthenticated) {
		return errors.Wrapf(err, "the login is deleted, but not revoked, so a copy would work until %s",
			localTime(saved.Expires.UnixMilli()))
	}
	return printLine(cmd, "Signed out.")
}
