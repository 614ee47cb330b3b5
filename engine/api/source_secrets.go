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
	login := s.SASL
	if login == nil {
		return fields
	}
	if login.takesPassword() {
		fields = append(fields, SecretField{"sasl.password", &login.Password, login.PasswordVersion, true})
	}
	if login.AWS != nil && login.Username != "" {
		fields = append(fields, SecretField{"sasl.aws.sessionToken", &login.AWS.SessionToken, login.PasswordVersion, false})
	}
	if login.Kerberos != nil {
		fields = append(fields, SecretField{"sasl.kerberos.keytab", &login.Kerberos.Keytab, login.Kerberos.KeytabVersion, true})
	}
	return fields
}

func (s *SASL) takesPassword() bool {
	elsewhere := s.PasswordFile != "" || s.PasswordEnv != "" || s.Kerberos != nil || s.OAuth != nil && s.OAuth.AssertionFile != ""
	return s.Username != "" && !elsewhere
}

// Clone returns a copy whose secrets can be set without touching the original's.
func (s Source) Clone() Source {
	s.TLS = clonePointer(s.TLS)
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

func clonePointer[T TLS | SASL | AWS | Kerberos](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
