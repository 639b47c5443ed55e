package pii

import (
	"slices"
	"strings"
)

// cardGroups returns the most groups that make a card number. One number in ten passes
// the Luhn check, so it also takes an issuer's prefix and length, or a hint.
func (r *run) cardGroups(hinted bool) (groups int) {
	if r.size[0] < 4 {
		return 0
	}
	for n := 1; n <= r.uniform() && r.total[n-1] <= 19; n++ {
		if n > 1 && (r.size[0] != 4 || r.before[1] == ')' || r.size[n-2] < 4) || groups > 0 && r.startsDate(n-1) {
			break
		}
		length := r.total[n-1]
		if length >= 12 && r.endsAfter(n) && (hinted || issues(r.group(0)[:4], length, n > 1)) && luhn(r.text[r.start:r.end[n-1]]) {
			groups = n
			// What follows a number of the usual length is its security code or expiry.
			if first := r.group(0)[:4]; issues(first, length, false) && !oftenLonger(first) {
				break
			}
		}
	}
	return groups
}

// startsDate reports whether a group is the 12 of an expiry such as 12/27, or of a time.
func (r *run) startsDate(group int) bool {
	return r.size[group] <= 2 && oneOf(at(r.text, r.end[group]), "/:") && isDigit(at(r.text, r.end[group]+1))
}

// issues reports whether a card network gives out numbers with these first four
// digits and this length. Rare lengths count only in groups, since ids have them too.
func issues(first string, length int, grouped bool) bool {
	switch two := first[:2]; {
	case two == "34" || two == "37":
		return length == 15
	case two == "30" || two == "36" || two == "38" || two == "39":
		return length == 14
	case first[0] == '4':
		return length == 16 || grouped && (length == 13 || length == 19)
	case two == "35" || first[0] == '5' || first[0] == '6' || first >= "2200" && first <= "2720":
		return length == 16 || grouped && length == 19
	default:
		return false
	}
}

// oftenLonger reports whether the network is UnionPay or Maestro, whose numbers commonly have 19 digits.
func oftenLonger(first string) bool {
	return slices.Contains([]string{"50", "56", "57", "58", "62", "63", "67"}, first[:2])
}

func luhn(number string) bool {
	sum, double := 0, false
	for i := len(number) - 1; i >= 0; i-- {
		if !isDigit(number[i]) {
			continue
		}
		digit := int(number[i] - '0')
		if double {
			digit = digit*2%10 + digit/5
		}
		sum, double = sum+digit, !double
	}
	return sum%10 == 0
}

// ibanLengths is indexed by the letters of a country code.
var ibanLengths = func() (table [26][26]int) {
	for length, countries := range map[int]string{
		15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
		22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG",
		25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
		29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
	} {
		for country := range strings.FieldsSeq(countries) {
			table[country[0]-'A'][country[1]-'A'] = length
		}
	}
	return table
}()

// ibanEnd returns the end of the IBAN whose two letters are at start, or 0.
func ibanEnd(text string, start int) int {
	length := ibanLengths[lower(text[start])-'a'][lower(text[start+1])-'a']
	if length == 0 || !isDigit(at(text, start+3)) {
		return 0
	}
	i, remainder := start+4, 0
	for range length - 4 {
		if kind, next := separatorAt(text, i); kind == ' ' || kind == '-' && !isAlnum(text[start+4]) {
			i = next
			if at(text, i) == ' ' {
				i++
			}
		}
		if !isAlnum(at(text, i)) {
			return 0
		}
		remainder, i = mod97(remainder, text[i]), i+1
	}
	for j := range 4 {
		remainder = mod97(remainder, text[start+j])
	}
	if remainder != 1 || isAlnum(at(text, i)) {
		return 0
	}
	return i
}

func mod97(remainder int, c byte) int {
	if isDigit(c) {
		return (remainder*10 + int(c-'0')) % 97
	}
	return (remainder*100 + int(lower(c)-'a') + 10) % 97
}
