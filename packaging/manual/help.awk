# Turns what -help prints into the first sections of the page `name`.

function section(title) {
    print ".SH " title
    current = title
    is_fresh = 1
}

/^Usage: / {
    section("NAME")
    print escape(name) " \\- " escape(summary)
    section("SYNOPSIS")
    match($0, /defprof( [a-z]+)?/)
    print "\\fB" substr($0, RSTART, RLENGTH) "\\fR" escape(substr($0, RSTART + RLENGTH))
    next
}
/^Options:$/ { section("OPTIONS"); next }
/^Commands:$/ { section("COMMANDS"); next }
/^For example:$/ { section("EXAMPLES"); next }
/^$/ { follows_gap = 1; next }
current == "SYNOPSIS" { section("DESCRIPTION") }

# A label, and after two spaces or on the next lines, its text.
/^  [^ ]/ {
    line = substr($0, 3)
    gap = index(line, "  ")
    text = gap ? substr(line, gap) : ""
    sub(/^ +/, "", text)
    label = gap ? substr(line, 1, gap - 1) : line
    sub(/ +$/, "", label)
    if (current == "EXAMPLES")
        print ".EX\n" escape(line) "\n.EE"
    else
        item("\\fB" escape(label) "\\fR", escape(text))
    follows_gap = is_fresh = 0
    follows_item = 1
    next
}

{
    if (!is_fresh && (follows_gap || (follows_item && /^[^ ]/)))
        print ".PP"
    follows_item = follows_item && /^ /
    follows_gap = is_fresh = 0
    sub(/^ +/, "")
    print escape($0)
}
