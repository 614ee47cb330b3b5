package api

// SecretField is one of the places where a [Source] holds a secret.
type SecretField struct {
	// Name is the field's path within the source, such as "sasl.password".
	Name  string
	Value *Secret
	// Version is raised to announce a new value.
	Version *int64
	// Needed reports that the other settings cannot connect without a value.
	Needed bool
}

// SecretFields returns the fields that the source's settings have a use for. They point into the source.
func (s *Source) SecretFields() []SecretField {
	var fields []SecretField
	if t := s.TLS; t != nil && t.ClientCert != "" {
		fields = append(fields, SecretField{"tls.clientKey", &t.ClientKey, t.ClientKeyVersion, true})
	}
	if p := s.Proxy; p != nil && p.Username != "" {
		fields = append(fields, SecretField{"proxy.password", &p.Password, p.PasswordVersion, true})
	}
	sasl := s.SASL
	if sasl == nil {
		return fields
	}
	if sasl.takesPassword() {
		fields = append(fields, SecretField{"sasl.password", &sasl.Password, sasl.PasswordVersion, true})
	}
	if sasl.AWS != nil && sasl.Username != "" {
		fields = append(fields, SecretField{"sasl.aws.sessionToken", &sasl.AWS.SessionToken, sasl.PasswordVersion, false})
	}
	if sasl.Kerberos != nil {
		fields = append(fields, SecretField{"sasl.kerberos.keytab", &sasl.Kerberos.Keytab, sasl.Kerberos.KeytabVersion, true})
	}
	return fields
}

func (s *SASL) takesPassword() bool {
	elsewhere := s.PasswordFile != "" || s.PasswordEnv != "" || s.Kerberos != nil || s.OAuth != nil && s.OAuth.AssertionFile != ""
	return s.Username != "" && !elsewhere
}

// Clone returns a copy whose secrets can be set without touching the original's.
func (s Source) Clone() Source {
	s.TLS, s.Proxy = clonePointer(s.TLS), clonePointer(s.Proxy)
	if s.SASL = clonePointer(s.SASL); s.SASL != nil {
		s.SASL.AWS = clonePointer(s.SASL.AWS)
		s.SASL.Kerberos = clonePointer(s.SASL.Kerberos)
	}
	return s
}

// WithoutSecrets returns a copy that is safe to store and to show.
func (s Source) WithoutSecrets() Source {
	s = s.Clone()
	if s.TLS != nil {
		s.TLS.ClientKey = ""
	}
	if s.Proxy != nil {
		s.Proxy.Password = ""
	}
	if s.SASL == nil {
		return s
	}
	s.SASL.Password = ""
	if s.SASL.AWS != nil {
		s.SASL.AWS.SessionToken = ""
	}
	if s.SASL.Kerberos != nil {
		s.SASL.Kerberos.Keytab = ""
	}
	return s
}

func clonePointer[T TLS | SASL | AWS | Kerberos | Proxy](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
