# What is handed to others. Each is left in $(RELEASE).

RELEASE = $(BUILD)/release

.PHONY: dist deb

dist:
	@[ -e .git ] || { echo "make dist needs a git checkout" >&2; exit 1; }
	@git diff --quiet HEAD || echo "The tarball leaves out changes that are not committed." >&2
	@mkdir -p $(RELEASE)
	git archive --prefix=defprof-$(VERSION)/ -o $(RELEASE)/defprof-$(VERSION).tar.gz HEAD

deb: all
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	$(MAKE) -s -o all install DESTDIR="$$stage/debian/defprof" PREFIX=/usr >/dev/null; \
	packaging/debian/pack "$$stage" $(VERSION) $(RELEASE)
