package brokertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"example.com/warren/integration/brokertest/internal/local"
	"example.com/warren/integration/brokertest/internal/ports"
)

// Names of files in a node's home folder.
const (
	caFile         = "ca.pem"
	serverCertFile = "server.pem"
	serverKeyFile  = "server-key.pem"
)

// TLSFiles are the paths of the PEM files that a client needs.
type TLSFiles struct {
	CA   string // signed both the broker's certificate and the client's
	Cert string
	Key  string
}

// TLSFiles returns the client's files, which exist until Close. Without Options.TLS the paths are empty.
func (b *Broker) TLSFiles() TLSFiles {
	if b.pki == nil {
		return TLSFiles{}
	}
	return b.pki.client
}

// TLSURL returns the first node's amqps URL for a vhost, as Guest. It needs Options.TLS.
func (b *Broker) TLSURL(vhost string) string { return b.nodes[0].TLSURL(vhost) }

// TLSURL returns the node's amqps URL for a vhost, as Guest. It needs Options.TLS.
func (n *Node) TLSURL(vhost string) string {
	return Guest.url("amqps", ports.Addr(n.broker.backend.host(), n.ports.amqps), vhost)
}

// pki is a private CA, with one certificate for the nodes and one for clients.
type pki struct {
	serverFiles map[string]string // contents by name
	client      TLSFiles
	dir         *local.Dir
}

func newPKI(host string) (*pki, error) {
	ca, err := issue(nil, "brokertest CA", &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	if err != nil {
		return nil, err
	}
	server, err := issue(ca, "brokertest", serverTemplate(host))
	if err != nil {
		return nil, err
	}
	client, err := issue(ca, Guest.Name, &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	dir, err := local.NewDir()
	if err != nil {
		return nil, err
	}
	files := TLSFiles{
		CA:   filepath.Join(dir.Path, caFile),
		Cert: filepath.Join(dir.Path, "client.pem"),
		Key:  filepath.Join(dir.Path, "client-key.pem"),
	}
	for path, content := range map[string]string{files.CA: ca.certPEM, files.Cert: client.certPEM, files.Key: client.keyPEM} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return nil, errors.Join(err, dir.Remove())
		}
	}
	serverFiles := map[string]string{caFile: ca.certPEM, serverCertFile: server.certPEM, serverKeyFile: server.keyPEM}
	return &pki{serverFiles: serverFiles, client: files, dir: dir}, nil
}

func serverTemplate(host string) *x509.Certificate {
	template := &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = append(template.DNSNames, host)
	}
	return template
}

type credential struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

// issue makes a key and a certificate, signed by issuer or, if that is nil, by itself.
func issue(issuer *credential, name string, template *x509.Certificate) (*credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	if issuer == nil {
		issuer = &credential{cert: template, key: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(certDER)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &credential{
		cert:    cert,
		key:     key,
		certPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		keyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}, nil
}
