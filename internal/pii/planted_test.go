package pii

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"html"
	"math/big"
	"math/rand/v2"
	"mime"
	"mime/quotedprintable"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A planter makes up values, and the texts around them.
type planter struct{ *rand.Rand }

func (p planter) pick(options ...string) string { return options[p.IntN(len(options))] }

// fill puts a digit in place of each #.
func (p planter) fill(layout string) string {
	return strings.Map(func(r rune) rune {
		if r == '#' {
			return '0' + p.Int32N(10)
		}
		return r
	}, layout)
}

func (p planter) card(layout string) string {
	for {
		if number := p.fill(layout); luhn(number) {
			return number
		}
	}
}

func (p planter) iban(space string) string {
	account := p.fill(strings.Repeat("#", 18))
	n, _ := new(big.Int).SetString(account+"131400", 10)
	whole := fmt.Sprintf("DE%02d%s", 98-n.Mod(n, big.NewInt(97)).Int64(), account)
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(whole), 4)), []byte(space)))
}

func (p planter) value() Value {
	space, dash := p.pick(" ", " ", "\u00a0", "\u2009", "\u3000"), p.pick("-", "-", "\u2011", "\u2014")
	twice := p.pick(space, space, space, "  ")
	separated := strings.NewReplacer("_", p.pick(space, dash), "~", p.pick(twice, dash, ""), " ", twice, "-", dash).Replace
	switch p.IntN(6) {
	case 0:
		return Value{"ssn", separated(p.fill(p.pick("2", "4", "5") + "##_#1_###1"))}
	case 1:
		return Value{"card", separated(p.card(p.pick("4###~####~####~####", "52##~####~####~####", "37##~######~#####")))}
	case 2:
		return Value{"iban", p.iban(p.pick(twice, ""))}
	case 3:
		return Value{"phone", separated(p.fill(p.pick("(2##) ###-####", "4##-###-####", "+1 (6##) ###-####", "+44 20 #### ####", "+1202#######")))}
	case 4:
		return Value{"email", p.pick("kim", "nancy.o'neil", "tom+news", "zoë", "dean_77", "ada") + "@" + p.pick("acme.example", "mail.bücher.example")}
	default:
		return Value{"employee", p.fill("EMP-######")}
	}
}

// highlight marks a piece of text, as a search does.
func (p planter) highlight(text, on, off string, escape func(string) string) string {
	runes := []rune(text)
	from := p.IntN(len(runes) - 3)
	to := from + 1 + p.IntN(3)
	return escape(string(runes[:from])) + on + escape(string(runes[from:to])) + off + escape(string(runes[to:]))
}

func (p planter) logLine(label, value string) string {
	lead := p.fill("2027-03-1#T0#:1#:2#.###Z \x1b[32mINFO\x1b[0m status=20# took=##ms ")
	return lead + p.pick(
		"\x1b[36m"+label+"\x1b[0m=\x1b[1;33m"+value+"\x1b[0m",
		label+"="+value+" retry=2",
		label+" "+p.highlight(value, "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K", strings.Clone),
		"msg="+strconv.QuoteToASCII("lookup failed\n"+value+"\tcode 7"),
		"body="+strconv.Quote(`{"out":`+strconv.QuoteToASCII("\x1b[31m"+value+"\x1b[0m\n")+`}`),
	) + "\n"
}

// transcript is text that a logger, a pager or a shell has written out.
func (p planter) transcript(label, value string) string {
	escape := p.pick("#033", "␛", "^[", "")
	wide := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return r - '0' + '０'
		}
		return r
	}, value)
	separator := p.pick("#012", "#011", "^M", "^I", "␍␊", `\075`, `\040`, `\U00000020`, "%u0020", "`n", "`r`n", "`t")
	// Before an address, \a is more likely the start of a name.
	if !strings.Contains(value, "@") {
		separator = p.pick(separator, separator, `\a`)
	}
	return p.pick(
		"INFO"+escape+"[1;31m"+value+escape+"[0m",
		label+" "+p.highlight(value, escape+"[01;31m"+escape+"[K", escape+"[m"+escape+"[K", strings.Clone),
		"found"+separator+value+separator+"done",
		"found"+separator+value+separator+"done",
		p.fill("2#  ")+value+p.fill("  ready  #"),
		"番号は"+wide+"です",
	) + "\n"
}

func (p planter) page(label, value string) string {
	escape := func(text string) string {
		return strings.NewReplacer("\u00a0", "&nbsp;", "\u2014", "&mdash;", "\u2011", "&#x2011;", "ë", "&euml;", "@", p.pick("@", "&#64;")).Replace(html.EscapeString(text))
	}
	return p.pick(
		`<tr class="row"><th>`+label+"</th><td>"+escape(value)+p.fill("</td><td>##</td></tr>"),
		"<p>Her "+label+"&nbsp;is "+p.highlight(value, `<span class="hit">`, "</span>", escape)+".<br>Thanks</p>",
		`<a href="/find?page=2&amp;q=`+url.QueryEscape(value)+`">Find</a>`,
		"<li><b>"+label+"</b><code>"+escape(value)+"</code><i>edit</i></li>",
	) + "\n"
}

func (p planter) request(label, value string) string {
	spaced := strings.ReplaceAll(url.QueryEscape(label+" "+value), "+", "%20")
	return "GET " + p.pick(
		"/search?"+url.Values{label: {value}, "page": {"2"}}.Encode(),
		"/search?q="+spaced,
		"/people/"+url.PathEscape(value)+"/orders",
		"/login?next="+url.QueryEscape("/find?"+label+"="+url.QueryEscape(value)+"&page=2"),
	) + p.fill(" HTTP/1.1 200 ####\n")
}

func (p planter) row(label, value string) string {
	var out strings.Builder
	w := csv.NewWriter(&out)
	w.Comma = rune(p.pick(",", ";", "\t")[0])
	if err := w.WriteAll([][]string{{p.fill("###"), p.pick(value, `said "`+value+`"`, label+":\n"+value), p.fill("##.##"), "2027-03-14"}}); err != nil {
		panic(err)
	}
	return out.String()
}

func (p planter) mail(label, value string) string {
	subject := "Re: " + value + " für Sie"
	if p.IntN(4) == 0 {
		return "Subject: " + mime.QEncoding.Encode("utf-8", subject) + "\r\n"
	}
	var out strings.Builder
	w := quotedprintable.NewWriter(&out)
	fmt.Fprint(w, strings.Repeat("so ", p.IntN(25)), p.pick("Grüße, the "+label+" is "+value+", as agreed.\n", label+"="+value+" \n", p.page(label, value)))
	if err := w.Close(); err != nil {
		panic(err)
	}
	return out.String()
}

func (p planter) markdown(label, value string) string {
	mark := p.pick("_", "__", "*", "**", "`")
	return p.pick("- "+label+": "+mark+value+mark, "| 7 | "+mark+value+mark+" | 12 |", "> "+strings.NewReplacer("-", `\-`, "_", `\_`, "+", `\+`, ".", `\.`).Replace(value)) + "\n"
}

func TestPlantedValuesAreSealedWhole(t *testing.T) {
	p := planter{rand.New(rand.NewPCG(7, 12))}
	kinds := []func(label, value string) string{p.logLine, p.transcript, p.page, p.request, p.row, p.mail, p.markdown}
	for round := range 6000 {
		var text string
		var planted, found []Value
		for range 1 + p.IntN(4) {
			v := p.value()
			// One text in eight mixes the kinds.
			kind := round % (len(kinds) + 1)
			if kind == len(kinds) {
				kind = p.IntN(len(kinds))
			}
			text, planted = text+kinds[kind](p.pick(v.Class, "ref"), v.Text), append(planted, v)
		}
		sealed := textOf(seal(full, textResult(text), nil))
		for start, end := range tokens(sealed) {
			v, _, _ := full.openToken(sealed[start:end], tenant)
			found = append(found, Value{v.Class, writtenBack(t, sealed[start:end])})
		}
		if !slices.Equal(found, planted) {
			t.Errorf("%q\nis sealed as %q\nbut holds %q", text, shown(sealed), planted)
		}
		if got := writtenBack(t, sealed); got != text {
			t.Errorf("%q\nis written back as %q", text, got)
		}
	}
}

func TestRandomCardsAfterTheirWordAreSealedWhole(t *testing.T) {
	p := planter{rand.New(rand.NewPCG(5, 0))}
	for range 500 {
		number := p.card(p.pick("4### #### #### ####", "#### #### #### ####", "62## #### #### #### ###", "37## ###### #####"))
		if got := sealText(full, "card "+number, tenant, nil); got != "card "+tokenFor("card", number) {
			t.Error(shown(got))
		}
	}
}

func TestSecurityCodeIsNoPartOfItsCard(t *testing.T) {
	p := planter{rand.New(rand.NewPCG(5, 1))}
	for range 1000 {
		number := p.card(p.pick("4### #### #### ####", "51## #### #### ####", "2221 #### #### ####", "6011 #### #### ####", "35## #### #### ####", "37## ###### #####"))
		lead, code := p.pick("card ", ""), p.fill(p.pick(" ###", " ####", " ## ##"))
		if got := sealText(full, lead+number+code, tenant, nil); got != lead+tokenFor("card", number)+code {
			t.Error(shown(got))
		}
	}
}
