package resources

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// The engine does not tell an empty string or list from none, so the schema refuses empty ones.
type (
	sourceModel struct {
		BootstrapServers []string          `tfsdk:"bootstrap_servers"`
		TLS              *tlsModel         `tfsdk:"tls"`
		SASL             *saslModel        `tfsdk:"sasl"`
		ClientID         types.String      `tfsdk:"client_id"`
		Rack             types.String      `tfsdk:"rack"`
		BrokerAddresses  map[string]string `tfsdk:"broker_addresses"`
		Proxy            *proxyModel       `tfsdk:"proxy"`
	}
	proxyModel struct {
		URL             string       `tfsdk:"url"`
		Username        types.String `tfsdk:"username"`
		Password        types.String `tfsdk:"password_wo"`
		PasswordVersion *int64       `tfsdk:"password_wo_version"`
	}
	tlsModel struct {
		CACert                   types.String `tfsdk:"ca_cert"`
		ClientCert               types.String `tfsdk:"client_cert"`
		ClientKey                types.String `tfsdk:"client_key_wo"`
		ClientKeyVersion         *int64       `tfsdk:"client_key_wo_version"`
		ServerName               types.String `tfsdk:"server_name"`
		SkipHostnameVerification types.Bool   `tfsdk:"skip_hostname_verification"`
		MinVersion               types.String `tfsdk:"min_version"`
	}
	saslModel struct {
		Mechanism       api.Mechanism  `tfsdk:"mechanism"`
		Username        types.String   `tfsdk:"username"`
		Password        types.String   `tfsdk:"password_wo"`
		PasswordVersion *int64         `tfsdk:"password_wo_version"`
		PasswordFile    types.String   `tfsdk:"password_file"`
		PasswordEnv     types.String   `tfsdk:"password_env"`
		OAuth           *oauthModel    `tfsdk:"oauth"`
		AWS             *awsModel      `tfsdk:"aws"`
		Kerberos        *kerberosModel `tfsdk:"kerberos"`
	}
	oauthModel struct {
		TokenURL      types.String      `tfsdk:"token_url"`
		Scopes        []string          `tfsdk:"scopes"`
		CACert        types.String      `tfsdk:"ca_cert"`
		AssertionFile types.String      `tfsdk:"assertion_file"`
		TokenFile     types.String      `tfsdk:"token_file"`
		Extensions    map[string]string `tfsdk:"extensions"`
	}
	awsModel struct {
		SessionToken types.String `tfsdk:"session_token_wo"`
		RoleARN      types.String `tfsdk:"role_arn"`
		ExternalID   types.String `tfsdk:"external_id"`
		Region       types.String `tfsdk:"region"`
	}
	kerberosModel struct {
		Config        string       `tfsdk:"config"`
		ServiceName   types.String `tfsdk:"service_name"`
		Keytab        types.String `tfsdk:"keytab_wo"`
		KeytabVersion *int64       `tfsdk:"keytab_wo_version"`
	}
)

// sourceValues are the three views of the source attribute during a change.
type sourceValues struct {
	// Plan is wholly known.
	Plan types.Object
	// Config alone holds the write-only values, which may be unknown in a plan.
	Config types.Object
	// Prior is null for a new mirror.
	Prior types.Object
}

// sourceToAPI returns the source to send to the engine, for a dry run or for real.
//
// Secrets go only with a change of the source. Otherwise a secret that was edited without
// its version would have to be tried first, and so hold up a failover from a dead source.
func sourceToAPI(ctx context.Context, values sourceValues) (api.Source, diag.Diagnostics) {
	from := values.Config
	if values.Plan.Equal(values.Prior) {
		from = values.Plan
	}
	var model sourceModel
	diags := from.As(ctx, &model, basetypes.ObjectAsOptions{})
	return api.Source{
		BootstrapServers: model.BootstrapServers, TLS: ifSet(model.TLS, tlsModel.spec), SASL: ifSet(model.SASL, saslModel.spec),
		ClientID: model.ClientID.ValueString(), Rack: model.Rack.ValueString(),
		BrokerAddresses: model.BrokerAddresses, Proxy: ifSet(model.Proxy, proxyModel.spec),
	}, diags
}

// sourceFromAPI returns the attribute for a stored source. prior gives the type, and is null on import.
func sourceFromAPI(ctx context.Context, source api.Source, prior types.Object) (types.Object, diag.Diagnostics) {
	model := sourceModel{
		BootstrapServers: source.BootstrapServers, TLS: ifSet(source.TLS, storedTLS), SASL: ifSet(source.SASL, storedSASL),
		ClientID: optionalString(source.ClientID), Rack: optionalString(source.Rack),
		BrokerAddresses: source.BrokerAddresses, Proxy: ifSet(source.Proxy, storedProxy),
	}
	return types.ObjectValueFrom(ctx, prior.AttributeTypes(ctx), model)
}

func ifSet[From, To any](value *From, convert func(From) To) *To {
	if value == nil {
		return nil
	}
	return new(convert(*value))
}

// secret is empty for a value that is unset or not known yet.
func secret(value types.String) api.Secret { return api.Secret(value.ValueString()) }

func (m proxyModel) spec() api.Proxy {
	return api.Proxy{URL: m.URL, Username: m.Username.ValueString(), Password: secret(m.Password), PasswordVersion: m.PasswordVersion}
}

func storedProxy(p api.Proxy) proxyModel {
	return proxyModel{URL: p.URL, Username: optionalString(p.Username), PasswordVersion: p.PasswordVersion}
}

func (m tlsModel) spec() api.TLS {
	return api.TLS{
		CACert: m.CACert.ValueString(), ClientCert: m.ClientCert.ValueString(),
		ClientKey: secret(m.ClientKey), ClientKeyVersion: m.ClientKeyVersion,
		ServerName: m.ServerName.ValueString(), SkipHostnameVerification: m.SkipHostnameVerification.ValueBool(),
		MinVersion: api.TLSVersion(m.MinVersion.ValueString()),
	}
}

func storedTLS(t api.TLS) tlsModel {
	return tlsModel{
		CACert: optionalString(t.CACert), ClientCert: optionalString(t.ClientCert), ClientKeyVersion: t.ClientKeyVersion,
		ServerName: optionalString(t.ServerName), SkipHostnameVerification: types.BoolValue(t.SkipHostnameVerification),
		MinVersion: optionalString(string(t.MinVersion)),
	}
}

func (m saslModel) spec() api.SASL {
	return api.SASL{
		Mechanism: m.Mechanism, Username: m.Username.ValueString(),
		Password: secret(m.Password), PasswordVersion: m.PasswordVersion,
		PasswordFile: m.PasswordFile.ValueString(), PasswordEnv: m.PasswordEnv.ValueString(),
		OAuth: ifSet(m.OAuth, oauthModel.spec), AWS: ifSet(m.AWS, awsModel.spec), Kerberos: ifSet(m.Kerberos, kerberosModel.spec),
	}
}

func storedSASL(s api.SASL) saslModel {
	return saslModel{
		Mechanism: s.Mechanism, Username: optionalString(s.Username), PasswordVersion: s.PasswordVersion,
		PasswordFile: optionalString(s.PasswordFile), PasswordEnv: optionalString(s.PasswordEnv),
		OAuth: ifSet(s.OAuth, storedOAuth), AWS: ifSet(s.AWS, storedAWS), Kerberos: ifSet(s.Kerberos, storedKerberos),
	}
}

func (m oauthModel) spec() api.OAuth {
	return api.OAuth{
		TokenURL: m.TokenURL.ValueString(), Scopes: m.Scopes, CACert: m.CACert.ValueString(),
		AssertionFile: m.AssertionFile.ValueString(), TokenFile: m.TokenFile.ValueString(), Extensions: m.Extensions,
	}
}

func storedOAuth(o api.OAuth) oauthModel {
	return oauthModel{
		TokenURL: optionalString(o.TokenURL), Scopes: o.Scopes, CACert: optionalString(o.CACert),
		AssertionFile: optionalString(o.AssertionFile), TokenFile: optionalString(o.TokenFile), Extensions: o.Extensions,
	}
}

func (m awsModel) spec() api.AWS {
	return api.AWS{
		SessionToken: secret(m.SessionToken),
		RoleARN:      m.RoleARN.ValueString(), ExternalID: m.ExternalID.ValueString(), Region: m.Region.ValueString(),
	}
}

func storedAWS(a api.AWS) awsModel {
	return awsModel{RoleARN: optionalString(a.RoleARN), ExternalID: optionalString(a.ExternalID), Region: optionalString(a.Region)}
}

func (m kerberosModel) spec() api.Kerberos {
	return api.Kerberos{Config: m.Config, ServiceName: m.ServiceName.ValueString(), Keytab: secret(m.Keytab), KeytabVersion: m.KeytabVersion}
}

func storedKerberos(k api.Kerberos) kerberosModel {
	return kerberosModel{Config: k.Config, ServiceName: optionalString(k.ServiceName), KeytabVersion: k.KeytabVersion}
}
