package resources

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

func sourceAttribute() schema.SingleNestedAttribute {
	servers := wordsAttribute("Brokers of the source, each as `host:port`.")
	servers.Optional, servers.Required = false, true
	return schema.SingleNestedAttribute{
		MarkdownDescription: "How the engine reaches the source cluster. It never writes there. New settings are tried before they replace the old. " +
			"The attributes that end in `_wo` are write-only: neither plan nor state holds them. They are sent whenever anything else in `source` changes.",
		Required: true,
		Attributes: map[string]schema.Attribute{
			"bootstrap_servers": servers,
			"tls":               tlsAttribute(),
			"sasl":              saslAttribute(),
			"client_id":         wordAttribute("The engine's client ID in the source's quotas and logs. Default: `" + api.DefaultClientID + "`."),
			"rack": wordAttribute("The `broker.rack` nearest to the engine. Records are then fetched from a replica there, " +
				"if the source's brokers have a `replica.selector.class`. Compacted topics are always read from their leaders."),
			"broker_addresses": wordMapAttribute("Maps a bootstrap server or an advertised address to the one at which the engine reaches it, " +
				"both as `host:port`. TLS still verifies the advertised name."),
			"proxy": proxyAttribute(),
		},
	}
}

func proxyAttribute() schema.SingleNestedAttribute {
	return groupAttribute("A proxy for every connection to the source's brokers and to its token issuer.", map[string]schema.Attribute{
		"url":                 required(wordAttribute("`socks5://HOST:PORT`, or `http://HOST:PORT` or `https://HOST:PORT` for a proxy that allows CONNECT.")),
		"username":            wordAttribute("The user, if the proxy asks for one."),
		"password_wo":         secretAttribute("The password of `username`."),
		"password_wo_version": versionAttribute("`password_wo`"),
	})
}

func tlsAttribute() schema.SingleNestedAttribute {
	return groupAttribute("Turns TLS on. `{}` trusts the system CA certificates of the engine's host.", map[string]schema.Attribute{
		"ca_cert":                    wordAttribute("CA certificates used to verify the brokers, in PEM."),
		"client_cert":                wordAttribute("The certificate chain for mutual TLS, in PEM."),
		"client_key_wo":              secretAttribute("The unencrypted private key of `client_cert`, in PEM."),
		"client_key_wo_version":      versionAttribute("`client_key_wo`"),
		"server_name":                wordAttribute("The name to expect in every broker's certificate, in place of the broker's host."),
		"skip_hostname_verification": switchAttribute("Accept any name in a certificate that `ca_cert` signed."),
		"min_version":                enumAttribute("The oldest version of TLS to offer; without it, 1.2.", api.TLS12, api.TLS13),
	})
}

func saslAttribute() schema.SingleNestedAttribute {
	return groupAttribute("Turns SASL authentication on.", map[string]schema.Attribute{
		"mechanism":           required(enumAttribute("The mechanism.", api.Mechanisms()...)),
		"username":            wordAttribute("The user, OAuth's client ID, AWS's access key ID, or the Kerberos principal."),
		"password_wo":         secretAttribute("The password, OAuth's client secret, or AWS's secret access key."),
		"password_wo_version": versionAttribute("`password_wo` or `aws.session_token_wo`"),
		"password_file":       engineFileAttribute("the password"),
		"password_env":        wordAttribute("An environment variable of the engine that holds the password. It needs `--allow-source-env`."),
		"oauth": groupAttribute("For `OAUTHBEARER`: either `token_url` or `token_file`.", map[string]schema.Attribute{
			"token_url":      wordAttribute("The issuer's token endpoint, for the client credentials grant."),
			"scopes":         wordsAttribute("The scopes to ask for."),
			"ca_cert":        wordAttribute("CA certificates used to verify the issuer, in PEM."),
			"assertion_file": engineFileAttribute("a signed client assertion, in place of a client secret"),
			"token_file":     engineFileAttribute("a ready-made token"),
			"extensions":     wordMapAttribute("SASL extensions for the broker, such as `logicalCluster`."),
		}),
		"aws": groupAttribute("For `AWS_MSK_IAM`. Without `username` the engine's own identity signs, which needs `--allow-cloud-identity`.", map[string]schema.Attribute{
			"session_token_wo": secretAttribute("The session token of temporary keys."),
			"role_arn":         wordAttribute("A role to assume."),
			"external_id":      wordAttribute("The external ID that the role asks for."),
			"region":           wordAttribute("The region whose token service grants the role."),
		}),
		"kerberos": groupAttribute("For `GSSAPI`.", map[string]schema.Attribute{
			"config":            required(wordAttribute("The text of a `krb5.conf`.")),
			"service_name":      wordAttribute("The first part of the brokers' principals. Default: `kafka`."),
			"keytab_wo":         secretAttribute("A keytab, as `filebase64` reads it."),
			"keytab_wo_version": versionAttribute("`keytab_wo`"),
		}),
	})
}

func groupAttribute(description string, attributes map[string]schema.Attribute) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{MarkdownDescription: description, Optional: true, Attributes: attributes}
}

func notEmpty(text string) error {
	if text == "" {
		return errors.New("is empty; give a value, or null")
	}
	return nil
}

func wordAttribute(description string) schema.StringAttribute {
	return textAttribute(description, notEmpty)
}

func wordsAttribute(description string) schema.ListAttribute {
	return schema.ListAttribute{
		MarkdownDescription: description,
		ElementType:         types.StringType,
		Optional:            true,
		Validators: []validator.List{
			listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(), listvalidator.ValueStringsAre(checkedBy(notEmpty)),
		},
	}
}

func wordMapAttribute(description string) schema.MapAttribute {
	return schema.MapAttribute{
		MarkdownDescription: description,
		ElementType:         types.StringType,
		Optional:            true,
		Validators:          []validator.Map{mapvalidator.SizeAtLeast(1), mapvalidator.NoNullValues()},
	}
}

func required(attribute schema.StringAttribute) schema.StringAttribute {
	attribute.Optional, attribute.Required = false, true
	return attribute
}

func secretAttribute(description string) schema.StringAttribute {
	attribute := wordAttribute(description)
	attribute.Sensitive, attribute.WriteOnly = true, true
	return attribute
}

func versionAttribute(of string) schema.Int64Attribute {
	return schema.Int64Attribute{MarkdownDescription: "Change it to send a new " + of + ", which Terraform cannot see changing.", Optional: true}
}

func engineFileAttribute(content string) schema.StringAttribute {
	return wordAttribute("A file of the engine that holds " + content + ". It is read again as needed, and must lie in an `--allow-source-dir`.")
}
