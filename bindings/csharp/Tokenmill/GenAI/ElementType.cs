namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>The type of a <see cref="Tensor"/>'s elements.</summary>
public enum ElementType : long
{
    /// <summary>No tensor has this type.</summary>
    undefined,
    /// <summary><see cref="float"/></summary>
    float32,
    /// <summary><see cref="byte"/></summary>
    uint8,
    /// <summary><see cref="sbyte"/></summary>
    int8,
    /// <summary><see cref="ushort"/></summary>
    uint16,
    /// <summary><see cref="short"/></summary>
    int16,
    /// <summary><see cref="int"/></summary>
    int32,
    /// <summary><see cref="long"/></summary>
    int64,
    /// <summary>No tensor has this type.</summary>
    string_t,
    /// <summary><see cref="bool"/></summary>
    bool_t,
    /// <summary><see cref="Half"/>, or its bits as a <see cref="ushort"/>.</summary>
    float16,
    /// <summary><see cref="double"/></summary>
    float64,
    /// <summary><see cref="uint"/></summary>
    uint32,
    /// <summary><see cref="ulong"/></summary>
    uint64,
    /// <summary>The upper half of a <see cref="float"/>'s bits, as a <see cref="ushort"/>.</summary>
    bfloat16 = 16,
}
