package region

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// condition judges an item, which is nil if there is none.
type condition func(Item) bool

// operand yields a value, or the zero Value for an attribute that the item lacks.
type operand func(Item) Value

var (
	tokenPattern = regexp.MustCompile(`[#:]?\w+|<>|<=|>=|\S`)
	namePattern  = regexp.MustCompile(`^[A-Za-z]\w*$`)

	// reservedWords are those of DynamoDB's several hundred that a lock table might want as a name.
	reservedWords = strings.Fields(`AND BETWEEN BUCKET COUNT COUNTER DATA DATE DURATION HASH IN KEY LOCK NAME NOT OPEN
		OPERATION OR OWNER PATH REGION SEQUENCE SESSION SIZE SOURCE STATE STATUS TIME TIMESTAMP TOKEN TTL TYPE USER VALUE`)

	comparators = map[string][]int{"=": {0}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
)

// parser is a recursive-descent parser that keeps its first error and then runs to the end.
type parser struct {
	call   tableCall
	tokens []string
	used   map[string]bool
	err    error
}

// parseExpressions returns the call's condition, which is always true if it has none, and the names
// that it projects, which are nil for all. Like DynamoDB it refuses placeholders that go unused.
func parseExpressions(call tableCall) (condition, []string, error) {
	p := &parser{call: call, used: map[string]bool{}}
	holds := condition(func(Item) bool { return true })
	var projection []string
	if call.ConditionExpression != nil {
		p.tokens = tokenPattern.FindAllString(*call.ConditionExpression, -1)
		holds = p.or()
		p.expect("")
	}
	if call.ProjectionExpression != nil {
		p.tokens = tokenPattern.FindAllString(*call.ProjectionExpression, -1)
		for more := true; more; more = p.accept(",") {
			projection = append(projection, p.name())
		}
		p.expect("")
	}
	checkPlaceholders(p, "ExpressionAttributeNames", call.ExpressionAttributeNames)
	checkPlaceholders(p, "ExpressionAttributeValues", call.ExpressionAttributeValues)
	return holds, projection, p.err
}

func checkPlaceholders[V any](p *parser, parameter string, placeholders map[string]V) {
	if placeholders != nil && len(placeholders) == 0 {
		p.fail(errors.New(parameter + " must not be empty"))
	}
	for name := range placeholders {
		if !p.used[name] {
			p.fail(fmt.Errorf("value provided in %s unused in expressions: keys: {%s}", parameter, name))
		}
	}
}

func (p *parser) fail(err error) {
	p.err, p.tokens = cmp.Or(p.err, err), nil
}

// peek returns the next token, or "" at the end.
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) accept(token string) bool {
	if !strings.EqualFold(p.peek(), token) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.syntaxError(p.peek())
	}
}

func (p *parser) syntaxError(token string) {
	p.fail(fmt.Errorf("invalid expression: syntax error; token: %q", cmp.Or(token, "<EOF>")))
}

func (p *parser) or() condition {
	left := p.and()
	if !p.accept("OR") {
		return left
	}
	right := p.or()
	return func(item Item) bool { return left(item) || right(item) }
}

func (p *parser) and() condition {
	left := p.not()
	if !p.accept("AND") {
		return left
	}
	right := p.and()
	return func(item Item) bool { return left(item) && right(item) }
}

func (p *parser) not() condition {
	if p.accept("NOT") {
		inner := p.not()
		return func(item Item) bool { return !inner(item) }
	}
	if p.accept("(") {
		inner := p.or()
		p.expect(")")
		return inner
	}
	if len(p.tokens) > 1 && p.tokens[1] == "(" {
		return p.function()
	}
	return p.comparison()
}

func (p *parser) function() condition {
	function := p.next()
	p.expect("(")
	name := p.name()
	var result condition
	switch function {
	case "attribute_exists":
		result = func(item Item) bool { return item[name].Type != "" }
	case "attribute_not_exists":
		result = func(item Item) bool { return item[name].Type == "" }
	case "attribute_type":
		p.expect(",")
		kind := p.value()
		if kind.Type != "S" || !slices.Contains(valueTypes, kind.Text) {
			p.fail(fmt.Errorf("invalid expression: invalid attribute type name: %q", kind.Text))
		}
		result = func(item Item) bool { return item[name].Type == kind.Text }
	default:
		p.fail(fmt.Errorf("invalid expression: the embedded region has no function %s", function))
	}
	p.expect(")")
	return result
}

func (p *parser) comparison() condition {
	left, comparator := p.operand(), p.next()
	if comparator != "<>" && comparators[comparator] == nil {
		p.syntaxError(comparator)
	}
	right := p.operand()
	return func(item Item) bool {
		order, comparable := compare(left(item), right(item))
		if comparator == "<>" {
			return !comparable || order != 0
		}
		return comparable && slices.Contains(comparators[comparator], order)
	}
}

// compare orders two values. One that is missing, or of another type, is neither equal, less nor greater.
func compare(a, b Value) (order int, comparable bool) {
	if a.Type == "" || a.Type != b.Type {
		return 0, false
	}
	if a.Type != "N" {
		return strings.Compare(a.Text, b.Text), true
	}
	x, xOK := new(big.Rat).SetString(a.Text)
	y, yOK := new(big.Rat).SetString(b.Text)
	if !xOK || !yOK {
		return 0, false
	}
	return x.Cmp(y), true
}

func (p *parser) operand() operand {
	if strings.HasPrefix(p.peek(), ":") {
		v := p.value()
		return func(Item) Value { return v }
	}
	name := p.name()
	return func(item Item) Value { return item[name] }
}

func (p *parser) value() Value {
	token := p.next()
	v, defined := p.call.ExpressionAttributeValues[token]
	if !defined {
		p.fail(fmt.Errorf("invalid expression: an expression attribute value used in expression is not defined: %s", token))
	}
	p.used[token] = true
	return v
}

func (p *parser) name() string {
	token := p.next()
	switch {
	case strings.HasPrefix(token, "#"):
		name, defined := p.call.ExpressionAttributeNames[token]
		if !defined {
			p.fail(fmt.Errorf("invalid expression: an expression attribute name used in the document path is not defined: %s", token))
		}
		p.used[token] = true
		return name
	case !namePattern.MatchString(token):
		p.syntaxError(token)
	case slices.Contains(reservedWords, strings.ToUpper(token)):
		p.fail(fmt.Errorf("invalid expression: attribute name is a reserved keyword: %s", token))
	}
	return token
}
