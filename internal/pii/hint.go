package pii

// hintBefore returns the class that the last words of lead announce, as in
// "my phone number is" or "cardNo":. If lead has no words, those of key count.
func hintBefore(lead, key string) classSet {
	end := len(lead)
	for range 5 {
		for stop := max(end-64, 0); end > stop && !isAlnum(lead[end-1]) && lead[end-1] != ','; {
			end--
		}
		if end == 0 && key != "" {
			return hintBefore(key, "")
		}
		var word [12]byte
		first := len(word)
		for first > 0 && isLetter(at(lead, end-1)) {
			first, end = first-1, end-1
			word[first] = lower(lead[end])
			if isUpper(lead[end]) && !isUpper(at(lead, end-1)) {
				break
			}
		}
		if class, filler := meaning(word[first:]); !filler {
			return class
		}
	}
	return 0
}

// meaning returns the class that a word names, or that it may stand between such a word and the value.
func meaning(word []byte) (class classSet, filler bool) {
	switch string(word) {
	case "ssn", "ssns", "security", "social", "itin", "tin":
		return ssn, false
	case "card", "cards", "cc", "ccn", "pan", "creditcard", "cardnumber", "visa", "mastercard", "amex", "credit", "debit":
		return card, false
	case "phone", "phones", "phonenumber", "telephone", "tel", "mobile", "cell", "cellphone", "fax", "msisdn", "whatsapp", "sms":
		return phone, false
	case "number", "numbers", "no", "num", "nr", "is", "was", "at", "on", "me", "us", "to", "home", "work":
		return 0, true
	default:
		return 0, false
	}
}
