package resources

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// mirrorArgument names the mirror that a data source looks at.
func mirrorArgument() schema.Attribute {
	return schema.StringAttribute{
		MarkdownDescription: "The mirror's name.",
		Required:            true,
		Validators:          []validator.String{checkedBy(api.ValidateName)},
	}
}

func topicsArgument(narrowed string) schema.Attribute {
	return schema.ListAttribute{
		MarkdownDescription: "Narrows " + narrowed + " to these topics, as names or RE2 patterns on the whole name. Default: every topic.",
		ElementType:         types.StringType,
		Optional:            true,
		Validators:          append(patternValidators(), listvalidator.SizeAtLeast(1)),
	}
}
