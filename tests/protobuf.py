"""Just enough of the protobuf wire format."""


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, payload):
    return bytes([number << 3 | 2]) + varint(len(payload)) + payload


def fields(message):
    """Of a message whose fields are all length-delimited: each number's payloads."""
    found = {}
    while message:
        end = next(at for at in range(1, len(message)) if message[at] < 0x80) + 1
        size = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(message[1:end]))
        found.setdefault(message[0] >> 3, []).append(message[end : end + size])
        message = message[end + size :]
    return found
