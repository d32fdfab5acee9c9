import MultipeerConnectivity
import OSLog
import os.log

@Observable final class Model {
    var peers = 2
}

let (log, name) = (Logger(subsystem: "example", category: "peers"), "a\nb")
log.info("\(name, privacy: .public) and \(name) make \(Model().peers)")
os_log("%{public}@ and %@ make %ld, 100%%", log: .default, type: .error, name, name, 2)
os_log(.debug, log: .disabled, "never")
print(Notification.Name.UIApplicationDidEnterBackground == UIApplication.didEnterBackgroundNotification)
