package handshake

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// KeyTLS returns a configuration, for both sides, under which only holders of
// the cluster key can connect. crypto/tls has no external pre-shared keys, so
// every node derives the same signing key and demands it of the other.
func KeyTLS(clusterKey []byte) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, clusterKey, nil, "wasmlane node identity 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return Harden(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert,
		// There is no chain or name to verify. TLS still checks that the peer holds its certificate's key.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return fault.ErrKeyMismatch
			}
			return nil
		},
	}), nil
}

// Harden returns a copy of config with what lanes rely on.
func Harden(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.MinVersion = tls.VersionTLS13
	// A ticket would arrive after the handshake, when a lane may have left TLS.
	config.SessionTicketsDisabled = true
	config.DynamicRecordSizingDisabled = true
	// Every other mode admits a client that has proved nothing.
	verifiesItself := config.VerifyConnection != nil || config.VerifyPeerCertificate != nil
	if config.ClientAuth != tls.RequireAnyClientCert || !verifiesItself {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	config.ClientCAs = cmp.Or(config.ClientCAs, config.RootCAs)
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				chosen = Harden(chosen)
				// Nil would stand for the system's roots.
				chosen.ClientCAs = cmp.Or(chosen.ClientCAs, config.ClientCAs, x509.NewCertPool())
			}
			return chosen, err
		}
	}
	return config
}

// Alerted reports whether err is a TLS alert from the peer, which rejected our credentials.
func Alerted(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}
