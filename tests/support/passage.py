"""Some prose and code written for these tests."""

PASSAGE = (
    "A water mill stands where the river narrows. The current turns a wheel, the wheel turns a "
    "shaft, and a pair of wooden gears carries that motion up to the stones. Grain falls from a "
    "hopper into the eye of the upper stone, works its way outward along the furrows, and leaves "
    "as flour. The miller's skill lies in the gap between the stones: too wide, and the meal is "
    "coarse; too narrow, and it scorches. In 1086 England had more than 5,600 such mills, about "
    "one for every fifty households. Steam replaced most of them in the nineteenth century, but "
    "the arithmetic has not changed. The power of a wheel is the weight of water that passes each "
    "second, times the height through which it falls:\n\n"
    "def power(flow, head, efficiency=0.6):\n"
    "    return 1000 * 9.81 * flow * head * efficiency\n\n"
    "A stream of a quarter of a cubic metre a second, falling three metres, therefore gives a "
    "little over four kilowatts, which is enough to grind bread for a small town."
)
