package mirrormaker

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// attribute is a name and an expression. One without an expression is left out.
type attribute struct {
	name  string
	value hclwrite.Tokens
}

func setAttributes(body *hclwrite.Body, attributes ...attribute) {
	for _, a := range attributes {
		if a.value != nil {
			body.SetAttributeRaw(a.name, a.value)
		}
	}
}

// object is {} if no attribute has a value.
func object(attributes ...attribute) hclwrite.Tokens {
	var fields []hclwrite.ObjectAttrTokens
	for _, a := range attributes {
		if a.value != nil {
			fields = append(fields, hclwrite.ObjectAttrTokens{Name: hclwrite.TokensForIdentifier(a.name), Value: a.value})
		}
	}
	return hclwrite.TokensForObject(fields)
}

// section is an [object] that is left out if it is empty.
func section(attributes ...attribute) hclwrite.Tokens {
	if !slices.ContainsFunc(attributes, func(a attribute) bool { return a.value != nil }) {
		return nil
	}
	return object(attributes...)
}

func text[T ~string](value T) hclwrite.Tokens {
	if value == "" {
		return nil
	}
	return hclwrite.TokensForValue(cty.StringVal(string(value)))
}

// texts leaves out a nil list, and keeps an empty one.
func texts(values []string) hclwrite.Tokens {
	if values == nil {
		return nil
	}
	items := make([]hclwrite.Tokens, len(values))
	for i, value := range values {
		items[i] = text(value)
	}
	return hclwrite.TokensForTuple(items)
}

func count(value int16) hclwrite.Tokens {
	if value == 0 {
		return nil
	}
	return hclwrite.TokensForValue(cty.NumberIntVal(int64(value)))
}

func switched(on bool) hclwrite.Tokens {
	if !on {
		return nil
	}
	return hclwrite.TokensForValue(cty.True)
}

func reference(root, name string) hclwrite.Tokens {
	return hclwrite.TokensForTraversal(hcl.Traversal{hcl.TraverseRoot{Name: root}, hcl.TraverseAttr{Name: name}})
}
