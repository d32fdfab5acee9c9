import CEarshotMalloc

/// Lets glibc keep a few windows of freed memory. With less, a transfer's buffers go back to the kernel and are faulted
/// in again.
func keepFreedMemory() {
    mallopt(M_MMAP_THRESHOLD, 4 << 20)
    mallopt(M_TRIM_THRESHOLD, 8 << 20)
}
