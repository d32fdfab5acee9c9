import EarshotLibC
import EarshotPlatform

/// The calls of `dns_sd.h`. They are looked up at run time, so that only those who choose them need the library.
struct DNSSD: Sendable {
    typealias Handle = OpaquePointer
    typealias Slot = UnsafeMutablePointer<OpaquePointer?>
    typealias Text = UnsafePointer<CChar>?
    typealias Context = UnsafeMutableRawPointer?
    typealias Registered = @convention(c) (Handle?, UInt32, Int32, Text, Text, Text, Context) -> Void
    typealias Browsed = @convention(c) (Handle?, UInt32, UInt32, Int32, Text, Text, Text, Context) -> Void
    typealias Resolved =
        @convention(c) (Handle?, UInt32, UInt32, Int32, Text, Text, UInt16, UInt16, UnsafeRawPointer?, Context) -> Void
    typealias Answered =
        @convention(c) (
            Handle?, UInt32, UInt32, Int32, Text, UInt16, UInt16, UInt16, UnsafeRawPointer?, UInt32, Context
        ) -> Void

    static let addedFlag: UInt32 = 2
    static let anyInterface: UInt32 = 0
    #if os(macOS)
        /// Apple's responder uses loopback only while no other interface is up, and has this index in its place.
        static let localOnly: UInt32? = .max
        private static let (file, canReconfirm) = ("libSystem.B.dylib", true)
    #else
        static let localOnly: UInt32? = nil
        private static let (file, canReconfirm) = ("libdns_sd.so.1", false)
    #endif

    let register:
        @convention(c) (
            Slot, UInt32, UInt32, Text, Text, Text, Text, UInt16, UInt16, UnsafeRawPointer?, Registered, Context
        ) -> Int32
    let update: @convention(c) (Handle, Handle?, UInt32, UInt16, UnsafeRawPointer?, UInt32) -> Int32
    let browse: @convention(c) (Slot, UInt32, UInt32, Text, Text, Browsed, Context) -> Int32
    let resolve: @convention(c) (Slot, UInt32, UInt32, Text, Text, Text, Resolved, Context) -> Int32
    let query: @convention(c) (Slot, UInt32, UInt32, Text, UInt16, UInt16, Answered, Context) -> Int32
    /// Nil with Avahi, which only prints that it lacks this.
    let reconfirm: (@convention(c) (UInt32, UInt32, Text, UInt16, UInt16, UInt16, UnsafeRawPointer?) -> Int32)?
    let descriptor: @convention(c) (Handle) -> Int32
    let process: @convention(c) (Handle) -> Int32
    let release: @convention(c) (Handle) -> Void

    init() throws(PlatformError) {
        let missing = PlatformError(
            "discovery by the system's responder needs \(Self.file); on Debian, install libavahi-compat-libdnssd1")
        guard let library = dlopen(Self.file, RTLD_NOW) else { throw missing }
        func find<Function>(_ name: String) throws(PlatformError) -> Function {
            guard let symbol = dlsym(library, "DNSService\(name)") else { throw missing }
            return unsafeBitCast(symbol, to: Function.self)
        }
        register = try find("Register")
        update = try find("UpdateRecord")
        browse = try find("Browse")
        resolve = try find("Resolve")
        query = try find("QueryRecord")
        reconfirm = Self.canReconfirm ? .some(try find("ReconfirmRecord")) : nil
        descriptor = try find("RefSockFD")
        process = try find("ProcessResult")
        release = try find("RefDeallocate")
        if let symbol = dlsym(library, "avahi_set_allocator") {
            unsafeBitCast(symbol, to: (@convention(c) (UnsafeRawPointer) -> Void).self)(Self.zeroingAllocator)
        }
    }

    /// Avahi's library leaves the callbacks that a request lacks uninitialised, and calls them when the daemon ends.
    /// This is its `AvahiAllocator`: malloc, free, realloc and calloc.
    nonisolated(unsafe) private static let zeroingAllocator: UnsafeRawPointer = {
        let zeroed: @convention(c) (Int) -> Context = { calloc(1, $0) }
        let table = UnsafeMutablePointer<Context>.allocate(capacity: 4)
        let others = ["free", "realloc", "calloc"].map { (name: String) in dlsym(everyLibrary, name) }
        table.initialize(from: [unsafeBitCast(zeroed, to: Context.self)] + others, count: 4)
        return UnsafeRawPointer(table)
    }()
}
