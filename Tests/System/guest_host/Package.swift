// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "GuestHost",
    dependencies: [.package(name: "Earshot", path: "../../..")],
    targets: [
        .executableTarget(
            name: "GuestHost",
            dependencies: ["Earshot", "EarshotGroups", "EarshotGuests"].map { .product(name: $0, package: "Earshot") })
    ]
)
