# The assembler embeds these, which the compiler's lists of dependencies do not see.
$(BUILD)/objects/report/view/html.o: $(wildcard report/view/web/*)
