import EarshotLibC
import EarshotPlatform

extension IPAddress {
    package init?(text: String) {
        var (v4, v6) = (in_addr(), in6_addr())
        guard !text.utf8.contains(0) else { return nil }
        if inet_pton(AF_INET, text, &v4) == 1 {
            self.init(kernelForm: v4)
        } else if inet_pton(AF_INET6, text, &v6) == 1 {
            self.init(kernelForm: v6)
        } else {
            return nil
        }
    }

    package var text: String {
        var text = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
        inet_ntop(isIPv6 ? AF_INET6 : AF_INET, bytes, &text, socklen_t(text.count))
        return String(terminated: text)
    }

    /// A dual-stack socket shows an IPv4 peer as ::ffff:a.b.c.d, which is unwrapped here.
    package init<Form>(kernelForm: Form) {
        let bytes = withUnsafeBytes(of: kernelForm) { Array($0) }
        let isMapped = bytes.starts(with: Array(repeating: 0, count: 10) + [0xFF, 0xFF])
        self.init(bytes: isMapped ? Array(bytes.suffix(4)) : bytes)
    }

    package func kernelForm<Form>() -> Form { bytes.withUnsafeBytes { $0.load(as: Form.self) } }
}

extension String {
    package init(terminated characters: [CChar]) {
        self.init(decoding: characters.prefix { $0 != 0 }.map { UInt8(truncatingIfNeeded: $0) }, as: UTF8.self)
    }
}
