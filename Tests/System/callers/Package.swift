// swift-tools-version: 6.2
import PackageDescription

// This builds only after __init__.py has copied it, and added the sources that come from elsewhere.

func caller(_ name: String, of products: [String] = ["MultipeerConnectivity"], mode: SwiftLanguageMode = .v6) -> Target
{
    .executableTarget(
        name: name, dependencies: products.map { .product(name: $0, package: "earshot") },
        swiftSettings: [.swiftLanguageMode(mode), .treatAllWarnings(as: .error)])
}

let package = Package(
    name: "Callers",
    // By version, since SwiftPM allows such a dependency less than one by branch.
    dependencies: [.package(url: Context.environment["EARSHOT_URL"] ?? "", from: "1.0.0")],
    targets: [
        caller("Readme", of: ["Earshot"]),
        caller("Extras", of: ["EarshotBluetooth", "EarshotTesting"]),
        caller("Surface"),
        caller("SurfaceInSwift5", mode: .v5),
        caller("OneProcess", mode: .v5),
        caller("Terminal"),
        caller("Logging", of: ["MultipeerConnectivity", "EarshotOSLog"]),
        caller("Puppet", mode: .v5),
    ]
)
