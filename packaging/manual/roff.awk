# What help.awk and reference.awk share.

function replace(text, old, new,    at, done) {
    while ((at = index(text, old))) {
        done = done substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return done text
}

function escape(text) {
    text = replace(text, "\\", "\\e")
    text = replace(text, "-", "\\-")
    text = replace(text, "'", "\\(aq")
    text = replace(text, "~", "\\(ti")
    text = replace(text, "÷", "\\(di")
    text = replace(text, "×", "\\(mu")
    return text ~ /^\./ ? "\\&" text : text
}

function item(label, text) {
    print ".TP\n" label
    if (text != "")
        print text
}
