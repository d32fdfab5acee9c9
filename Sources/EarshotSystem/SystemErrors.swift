import EarshotLibC
import EarshotPlatform

extension PlatformError {
    package init(_ action: String, code: Int32) {
        self.init("cannot \(action): \(describe(errno: code))", kind: code == EADDRINUSE ? .addressInUse : .other)
    }
}

package func describe(errno code: Int32) -> String { String(cString: strerror(code)).lowercased() }
