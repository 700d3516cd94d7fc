"""The coupons that are on offer."""

PERCENT_OFF = {"WELCOME": 10, "SPRING": 25}


def percent_off(code: str) -> int:
    """Codes are kept in capitals, and an unknown one takes nothing off."""
    return PERCENT_OFF.get(code, 0)
