package core

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"testing"
	"time"
)

// certify returns a certificate for loopback, or for a new authority if issuer is nil.
func certify(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func trusting(authority, own *tls.Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(authority.Leaf)
	if own != nil {
		config.Certificates = []tls.Certificate{*own}
	}
	return config
}

func TestMutualTLSShowsWhoThePeerIs(t *testing.T) {
	t.Parallel()
	authority := certify(t, "authority", nil)
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			config.TLS = trusting(authority, certify(t, "worker", authority))
			p := connect(t, config, Config{TLS: trusting(authority, certify(t, "store", authority))})
			p.server.HandleCall("who", func(_ context.Context, call Call) ([]byte, error) {
				return []byte(call.Endpoint.PeerCertificate().Subject.CommonName), nil
			})
			if !cut(p.out) {
				t.Fatal("no lane to cut")
			}
			caller, err := p.out.Call(soon(t), "who", nil)
			if must(t, err); string(caller) != "worker" || p.out.PeerCertificate().Subject.CommonName != "store" {
				t.Errorf("%s called %s", caller, p.out.PeerCertificate().Subject)
			}
			wantTraffic(t, p.out, p.server)
		})
	}
	if p := pairOn(t, "tcp"); p.out.PeerCertificate() != nil || p.in.PeerCertificate() != nil {
		t.Error("a cluster key gave an identity")
	}
}

func TestUntrustedClientIsRefusedWhateverTheServersTLSConfig(t *testing.T) {
	t.Parallel()
	// With the same name, a client takes the forger's certificate for one that the server asks for.
	authority, forger := certify(t, "authority", nil), certify(t, "authority", nil)
	for name, loosen := range map[string]func(*tls.Config){
		"default":                 func(*tls.Config) {},
		"RequestClientCert":       func(c *tls.Config) { c.ClientAuth = tls.RequestClientCert },
		"RequireAnyClientCert":    func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert },
		"VerifyClientCertIfGiven": func(c *tls.Config) { c.ClientAuth = tls.VerifyClientCertIfGiven },
		"GetConfigForClient": func(c *tls.Config) {
			reloaded := &tls.Config{Certificates: c.Certificates}
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return reloaded, nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := trusting(authority, certify(t, "store", authority))
			loosen(config)
			server := openNode(t, Config{TLS: config})
			address := listen(t, server)
			for _, own := range []*tls.Certificate{nil, certify(t, "worker", forger)} {
				client := openNode(t, Config{TLS: trusting(authority, own)})
				_, err := client.Dial(soon(t), address)
				wantError(t, err, "the peer rejected this node's certificate", ErrNotSent)
				if attempts := recorded(client, ""); attempts != 1 || len(server.Endpoints()) != 0 {
					t.Errorf("%d attempts, %d endpoints", attempts, len(server.Endpoints()))
				}
			}
			wantTraffic(t, dial(t, openNode(t, Config{TLS: trusting(authority, certify(t, "worker", authority))}), address), server)
		})
	}
}

func TestUntrustedServerIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	authority, other := certify(t, "authority", nil), certify(t, "other", nil)
	misnamed := trusting(authority, certify(t, "worker", authority))
	misnamed.ServerName = "elsewhere"
	server := openNode(t, Config{TLS: trusting(authority, certify(t, "store", authority))})
	address := listen(t, server)
	for cause, config := range map[string]Config{
		"unknown authority": {TLS: trusting(other, certify(t, "worker", authority))},
		"elsewhere":         {TLS: misnamed},
		"keys differ":       {Key: testKey},
	} {
		client := openNode(t, config)
		_, err := client.Dial(soon(t), address)
		if wantError(t, err, cause); ClassOf(err) != Permanent || recorded(client, "") != 1 {
			t.Errorf("%v was retried", err)
		}
	}
}

func TestUsersOwnVerificationIsKept(t *testing.T) {
	t.Parallel()
	pinned := func(own, peer *tls.Certificate) Config {
		return Config{TLS: &tls.Config{
			Certificates: []tls.Certificate{*own}, InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
			VerifyConnection: func(state tls.ConnectionState) error {
				if !state.PeerCertificates[0].Equal(peer.Leaf) {
					return errors.New("not the pinned certificate")
				}
				return nil
			},
		}}
	}
	store, worker := certify(t, "store", nil), certify(t, "worker", nil)
	p := connect(t, pinned(worker, store), pinned(store, worker))
	wantTraffic(t, p.out, p.server)
	_, err := openNode(t, pinned(certify(t, "worker", nil), store)).Dial(soon(t), p.out.address)
	wantError(t, err, "the peer rejected this node's certificate")
}

func TestUnsafeTLSSettingsAreRefused(t *testing.T) {
	t.Parallel()
	own := certify(t, "store", nil)
	_, err := Open(Config{TLS: &tls.Config{Certificates: []tls.Certificate{*own}}})
	wantError(t, err, "needs RootCAs or ClientCAs")
	_, err = Open(Config{TLS: trusting(own, own), Key: testKey})
	wantError(t, err, "choose one")
}
