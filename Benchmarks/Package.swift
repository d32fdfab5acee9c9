// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Benchmarks",
    products: [
        .executable(name: "earshot-bench", targets: ["EarshotBench"]),
        .executable(name: "earshot-soak", targets: ["EarshotSoak"]),
    ],
    dependencies: [.package(name: "Earshot", path: "..")],
    targets: [
        .executableTarget(
            name: "EarshotBench",
            dependencies: [
                .product(name: "Earshot", package: "Earshot"),
                .product(name: "EarshotGroups", package: "Earshot"),
                .product(name: "MultipeerConnectivity", package: "Earshot"),
            ],
            swiftSettings: [.treatAllWarnings(as: .error)]),
        .executableTarget(
            name: "EarshotSoak",
            dependencies: ["Earshot", "EarshotGroups"].map { .product(name: $0, package: "Earshot") },
            swiftSettings: [.treatAllWarnings(as: .error)]),
    ]
)
