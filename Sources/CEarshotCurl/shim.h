// libcurl, with functions for the calls that Swift cannot import. It is loaded at its first use, since linking it would cost
// every command 2 ms and 2 MiB.

// The C library must come in as Swift's own module: see CEarshotLibC.
#ifdef __linux__
#include <SwiftGlibc.h>
#endif

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>

// On macOS it must be Homebrew's, since the system's has a TLS library whose objects OpenSSL cannot read.
#if defined(__APPLE__) && defined(__arm64__)
#define EARSHOT_CURL_FILE "/opt/homebrew/opt/curl/lib/libcurl.4.dylib"
#elif defined(__APPLE__)
#define EARSHOT_CURL_FILE "/usr/local/opt/curl/lib/libcurl.4.dylib"
#else
#define EARSHOT_CURL_FILE "libcurl.so.4"
#endif

#define EARSHOT_CURL(name) ((__typeof__(&name))dlsym(library, #name))

// Null if it is missing. Call it once.
static inline void *earshot_curl_library(void) {
    void *library = dlopen(EARSHOT_CURL_FILE, RTLD_NOW);
    return library && EARSHOT_CURL(curl_global_init)(CURL_GLOBAL_DEFAULT) == CURLE_OK ? library : NULL;
}

static inline CURL *earshot_curl_new(void *library) { return EARSHOT_CURL(curl_easy_init)(); }

static inline void earshot_curl_free(void *library, CURL *curl) { EARSHOT_CURL(curl_easy_cleanup)(curl); }

static inline CURLcode earshot_curl_set_number(void *library, CURL *curl, CURLoption option, long number) {
    return EARSHOT_CURL(curl_easy_setopt)(curl, option, number);
}

// libcurl copies a text, and keeps any other pointer.
static inline CURLcode earshot_curl_set_pointer(void *library, CURL *curl, CURLoption option, const void *pointer) {
    return EARSHOT_CURL(curl_easy_setopt)(curl, option, pointer);
}

static inline CURLcode earshot_curl_set_blob(void *library, CURL *curl, CURLoption option, const char *text) {
    struct curl_blob blob = {(void *)text, strlen(text), CURL_BLOB_COPY};
    return EARSHOT_CURL(curl_easy_setopt)(curl, option, &blob);
}

// Each gets `owner` as its last, or for `connected` and `progress` as its first, argument.
static inline CURLcode earshot_curl_set_callbacks(void *library, CURL *curl, void *owner, curl_prereq_callback connected,
                                                  curl_read_callback read, curl_write_callback write,
                                                  curl_xferinfo_callback progress) {
    __typeof__(&curl_easy_setopt) set = EARSHOT_CURL(curl_easy_setopt);
    int failed = set(curl, CURLOPT_PREREQFUNCTION, connected) || set(curl, CURLOPT_PREREQDATA, owner) ||
                 set(curl, CURLOPT_READFUNCTION, read) || set(curl, CURLOPT_READDATA, owner) ||
                 set(curl, CURLOPT_WRITEFUNCTION, write) || set(curl, CURLOPT_WRITEDATA, owner) ||
                 set(curl, CURLOPT_XFERINFOFUNCTION, progress) || set(curl, CURLOPT_XFERINFODATA, owner);
    return failed ? CURLE_UNKNOWN_OPTION : CURLE_OK;
}

static inline CURLcode earshot_curl_perform(void *library, CURL *curl, const char *content_type, long *status) {
    struct curl_slist no_waiting = {"Expect:", NULL}, headers = {(char *)content_type, &no_waiting};
    EARSHOT_CURL(curl_easy_setopt)(curl, CURLOPT_HTTPHEADER, &headers);
    CURLcode result = EARSHOT_CURL(curl_easy_perform)(curl);
    EARSHOT_CURL(curl_easy_setopt)(curl, CURLOPT_HTTPHEADER, NULL);
    EARSHOT_CURL(curl_easy_getinfo)(curl, CURLINFO_RESPONSE_CODE, status);
    return result;
}

// The connection's `SSL`. Null for plain HTTP, and with a libcurl that is not built on OpenSSL.
static inline void *earshot_curl_tls(void *library, CURL *curl) {
    struct curl_tlssessioninfo *tls = NULL;
    EARSHOT_CURL(curl_easy_getinfo)(curl, CURLINFO_TLS_SSL_PTR, &tls);
    return tls && tls->backend == CURLSSLBACKEND_OPENSSL ? tls->internals : NULL;
}

static inline const char *earshot_curl_error(void *library, CURLcode code) { return EARSHOT_CURL(curl_easy_strerror)(code); }
