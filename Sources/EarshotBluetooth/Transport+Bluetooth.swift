import Earshot

extension Transport {
    /// Bluetooth LE through BlueZ, with no pairing in the system and no root.
    ///
    /// It uses the first adapter that is on, or the one that `EARSHOT_BLUETOOTH_ADAPTER` names, such as `hci1`. With
    /// none it does nothing until there is one, and a diagnosis says why.
    public static var bluetooth: Transport { Transport(radio: BluetoothRadioSource()) }
}
