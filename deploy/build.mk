# Running from the checkout, installing, and the Debian packages. See docs/install.md.

.PHONY: run installables install deb

RUN_PACKAGES += bubblewrap
TEST_PACKAGES += systemd
TEST_PROGRAMS += installables
NEEDS.run = $(RUN_PACKAGES)
NEEDS.deb = debhelper dh-python build-essential

run: all
	@exec $(BUILD)/tenure dev --data-dir $(BUILD)/data

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),,$(PREFIX))/etc
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system

# $(call put,MODE,FILES,DIR) copies. $(call put_text,FILE,PATH) also rewrites the packages' paths,
# which the files under deploy/ name, to those of this installation.
put = install -D -m $(1) -t '$(DESTDIR)$(3)' $(2)
put_text = sed 's|/usr/bin/tenure|$(PREFIX)/bin/tenure|; s|/usr/libexec/|$(PREFIX)/libexec/|; \
	s|/etc/tenure/|$(SYSCONFDIR)/tenure/|g' $(1) | install -D -m 644 /dev/stdin '$(DESTDIR)'"$(2)"

# A daemon's manual page is its --help, so the two cannot disagree.
DAEMON_PAGES := $(BUILD)/man/tenured.8 $(BUILD)/man/tenure-agent.8

$(DAEMON_PAGES): $(BUILD)/man/%.8: $(BUILD)/% deploy/manpage.sh
	@mkdir -p $(@D)
	@deploy/manpage.sh $< > $@

installables: all $(DAEMON_PAGES) $$(MAN_PAGES) $$(BASH_COMPLETION) $$(ZSH_COMPLETION)

install: installables
	@echo "Installing under $(DESTDIR)$(PREFIX)"
	@$(call put,755,$(addprefix $(BUILD)/,tenured tenure-agent tenure),$(PREFIX)/bin)
	@$(call put,755,$(addprefix $(BUILD)/tenure-,shim helper ports),$(PREFIX)/libexec/tenure)
	@install -m 755 deploy/systemd/first-token.sh '$(DESTDIR)$(PREFIX)/libexec/tenure/first-token'
	@install -m 755 deploy/ipmitool-env.sh '$(DESTDIR)$(PREFIX)/libexec/tenure/ipmitool-env'
	@$(call put,644,include/tenure/*.h,$(PREFIX)/include/tenure)
	@$(call put,644,$(BUILD)/libtenure.a $(BUILD)/$(LIBTENURE_SONAME),$(LIBDIR))
	@ln -sf $(LIBTENURE_SONAME) '$(DESTDIR)$(LIBDIR)/libtenure.so'
	@$(call tenure_pc,$(PREFIX),$(PREFIX)/include,$(LIBDIR)) | \
	    install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/tenure.pc'
	@$(call put,644,sql/inspect/*.sql,$(PREFIX)/share/tenure/inspect)
	@$(call put,644,$(DAEMON_PAGES),$(PREFIX)/share/man/man8)
	@$(call put,644,$(BUILD)/man/*.1,$(PREFIX)/share/man/man1)
	@$(call put,644,$(ZSH_COMPLETION),$(ZSHDIR))
	@$(call put_text,$(BASH_COMPLETION),$(PREFIX)/share/bash-completion/completions/tenure)
	@$(call put_text,deploy/apparmor/tenure-agent,$(PREFIX)/share/tenure/apparmor/tenure-agent)
	@set -e; for unit in $(notdir $(wildcard deploy/systemd/*.service deploy/systemd/*.socket)); do \
	    $(call put_text,deploy/systemd/$$unit,$(UNITDIR)/$$unit); done
	@set -e; for name in tenured tenure-agent; do \
	    $(call put_text,deploy/systemd/$$name.sysusers,$(PREFIX)/lib/sysusers.d/$$name.conf); done
	@set -e; for name in tenured.conf agent.conf; do \
	    [ -e '$(DESTDIR)$(SYSCONFDIR)'/tenure/$$name ] || \
	    $(call put_text,deploy/config/$$name,$(SYSCONFDIR)/tenure/$$name); done

# Debian's tools want debian/ at the top of the source, so they get a copy that has it there.
DEB_SOURCE := $(BUILD)/deb/source

deb:
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_SOURCE)
	cp -R Makefile deploy docs include sql src $(DEB_SOURCE)
	cp -R deploy/debian $(DEB_SOURCE)
	sed 's/@VERSION@/$(VERSION)/; s/@DATE@/'"$$(date -R -d @$${SOURCE_DATE_EPOCH:-$$(date +%s)})/" \
	    deploy/debian/changelog > $(DEB_SOURCE)/debian/changelog
	cd $(DEB_SOURCE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage -b --no-sign
	@ls $(BUILD)/deb/*.deb
