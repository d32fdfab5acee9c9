internal import CEarshotSystemd

/// Tells systemd that a unit of `Type=notify` has started. Without systemd it does nothing.
public func reportReadyToServiceManager() { sd_notify(0, "READY=1") }
