internal import CEarshotOpenSSL
import Glibc

/// What is done once for the whole process, before OpenSSL or libuv is first used.
let processSetUp: Void = {
    // Else `exit` frees OpenSSL's tables under a loop that is still saying its goodbyes.
    OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
    // libuv aborts when it closes a descriptor of its own below 3. Opened the wrong way round, they still fail in use.
    for descriptor: Int32 in 0...2 where fcntl(descriptor, F_GETFD) < 0 {
        _ = open("/dev/null", (descriptor == 0 ? O_WRONLY : O_RDONLY) | O_CLOEXEC)
    }
    // glibc keeps freed memory up to twice the largest block that it has seen freed (mallopt(3), on the dynamic
    // threshold). With less than a few windows, a transfer's buffers go back to the kernel and are faulted in again.
    earshot_allocate_and_free(4 << 20)
}()
