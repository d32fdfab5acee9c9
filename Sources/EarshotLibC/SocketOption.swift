/// Says whether the socket has taken it.
@discardableResult
public func setOption<Value>(_ socket: Int32, _ level: some BinaryInteger, _ name: Int32, _ value: Value) -> Bool {
    withUnsafeBytes(of: value) { setsockopt(socket, Int32(level), name, $0.baseAddress, socklen_t($0.count)) == 0 }
}
