// swift-tools-version: 6.2
import PackageDescription

// This builds only after __init__.py has copied it, and added the sources that come from elsewhere.

func caller(_ name: String, of product: String = "MultipeerConnectivity", mode: SwiftLanguageMode = .v6) -> Target {
    .executableTarget(
        name: name, dependencies: [.product(name: product, package: "earshot")],
        swiftSettings: [.swiftLanguageMode(mode), .treatAllWarnings(as: .error)])
}

let package = Package(
    name: "Callers",
    dependencies: [.package(url: Context.environment["EARSHOT_URL"] ?? "", branch: "main")],
    targets: [
        caller("Readme", of: "Earshot"),
        caller("Surface"),
        caller("SurfaceInSwift5", mode: .v5),
        caller("OneProcess", mode: .v5),
        caller("Terminal"),
    ]
)
