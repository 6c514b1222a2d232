// SPDX-License-Identifier: GPL-3.0-or-later
// What the static exporter needs to have only HTTP/1.1 and OpenSSL. Debian builds libcurl and
// libmicrohttpd with more, some of which has no static library. packaging/rules.mk turns the calls
// to those into abort(), but for these, which are made whatever the protocol.
#include <nss.h>
#include <openssl/crypto.h>

#define DOES_NOTHING(name)                                                                         \
	long name(void);                                                                           \
	long name(void)                                                                            \
	{                                                                                          \
		return 0;                                                                          \
	}

DOES_NOTHING(gnutls_global_init)
DOES_NOTHING(gnutls_global_deinit)
DOES_NOTHING(libssh2_init)
DOES_NOTHING(libssh2_exit)
DOES_NOTHING(idn2_check_version) // so a host's name must be in ASCII

/** The host's settings may name its own libraries, which a static program must not load. */
static __attribute__((constructor)) void load_nothing(void)
{
	// These two are inside the C library.
	__nss_configure_lookup("hosts", "files dns");
	OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}
