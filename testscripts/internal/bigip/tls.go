package bigip

import (
	"crypto/tls"
	"encoding/pem"
	"slices"
)

// TLS returns what the virtual server offers a client, or nil if it speaks plain HTTP.
func (c *Connection) TLS() (*tls.Config, error) {
	profile := c.partition[c.server.ServerTLS]
	if profile == nil {
		return nil, nil
	}
	var versions []uint16
	for version, setting := range map[uint16]*bool{
		tls.VersionTLS10: profile.TLS10, tls.VersionTLS11: profile.TLS11, tls.VersionTLS12: profile.TLS12, tls.VersionTLS13: profile.TLS13,
	} {
		if setting == nil && version != tls.VersionTLS13 || setting != nil && *setting {
			versions = append(versions, version)
		}
	}
	config := &tls.Config{MinVersion: slices.Min(versions), MaxVersion: slices.Max(versions)}
	for _, use := range profile.Certificates {
		certificate := c.partition[use.Certificate]
		// A device sends the first certificate of the text, and any others only from chainCA.
		first, _ := pem.Decode([]byte(certificate.Certificate))
		pair, err := tls.X509KeyPair(append(pem.EncodeToMemory(first), certificate.ChainCA...), []byte(certificate.PrivateKey))
		if err != nil {
			return nil, err
		}
		if use.SNIDefault {
			config.Certificates = slices.Insert(config.Certificates, 0, pair)
		} else {
			config.Certificates = append(config.Certificates, pair)
		}
	}
	return config, nil
}
