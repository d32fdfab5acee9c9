// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Quiz",
    platforms: [.macOS(.v26)],
    dependencies: [.package(name: "Earshot", path: "../..")],
    targets: [
        .executableTarget(
            name: "Quiz",
            dependencies: ["Earshot", "EarshotGroups", "EarshotGuests"].map { .product(name: $0, package: "Earshot") })
    ]
)
