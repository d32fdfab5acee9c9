// swift-tools-version: 6.2
import PackageDescription

let settings: [SwiftSetting] = [
    .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    .enableUpcomingFeature("ExistentialAny"),
]

let package = Package(
    name: "Earshot",
    products: [
        .library(name: "Earshot", targets: ["Earshot"]),
        .library(name: "EarshotTesting", targets: ["EarshotTesting"]),
        .executable(name: "earshot", targets: ["EarshotCLI"]),
    ],
    targets: [
        .executableTarget(
            name: "EarshotCLI", dependencies: ["Earshot"], packageAccess: false, swiftSettings: settings),
        .target(name: "EarshotTesting", dependencies: ["Earshot", "EarshotPlatform"], swiftSettings: settings),
        .target(
            name: "Earshot",
            dependencies: ["EarshotLinux", "EarshotPlatform", "EarshotProtocol", "MulticastDNS"],
            swiftSettings: settings),
        .target(
            name: "EarshotLinux", dependencies: ["EarshotPlatform", "CEarshotOpenSSL", "CEarshotUV"],
            swiftSettings: settings),
        .target(name: "EarshotPlatform", swiftSettings: settings),
        .target(name: "EarshotProtocol", swiftSettings: settings),
        .target(name: "MulticastDNS", swiftSettings: settings),
        .systemLibrary(
            name: "CEarshotOpenSSL", pkgConfig: "openssl", providers: [.apt(["libssl-dev"]), .yum(["openssl-devel"])]),
        .systemLibrary(
            name: "CEarshotUV", pkgConfig: "libuv", providers: [.apt(["libuv1-dev"]), .yum(["libuv-devel"])]),

        .testTarget(name: "MulticastDNSTests", dependencies: ["MulticastDNS"]),
        .testTarget(name: "EarshotProtocolTests", dependencies: ["EarshotProtocol", "EarshotLinux"]),
        .testTarget(name: "EarshotTests", dependencies: ["Earshot", "EarshotTesting"]),
        .testTarget(name: "EarshotCLITests", dependencies: ["EarshotCLI", "Earshot"]),
    ]
)

// Where Apple's module of this name exists, ours must not stand in its way.
#if !canImport(Darwin)
    package.products.append(.library(name: "MultipeerConnectivity", targets: ["MultipeerConnectivity"]))
    package.targets += [
        .target(name: "MultipeerConnectivity", dependencies: ["Earshot", "CMultipeerHeaders"]),
        .target(name: "CMultipeerHeaders"),
        .testTarget(name: "MultipeerConnectivityTests", dependencies: ["MultipeerConnectivity"]),
    ]
#endif
