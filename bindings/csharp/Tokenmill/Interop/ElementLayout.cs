using System.Runtime.CompilerServices;
using Microsoft.ML.OnnxRuntimeGenAI;

namespace Tokenmill.Interop;

/// <summary>How the elements of a tensor are held in .NET.</summary>
internal sealed record ElementLayout(Type Type, int Size, Func<long, Array> NewArray)
{
    private static readonly Dictionary<ElementType, ElementLayout> s_layouts = new()
    {
        [ElementType.float32] = Of<float>(),
        [ElementType.uint8] = Of<byte>(),
        [ElementType.int8] = Of<sbyte>(),
        [ElementType.uint16] = Of<ushort>(),
        [ElementType.int16] = Of<short>(),
        [ElementType.int32] = Of<int>(),
        [ElementType.int64] = Of<long>(),
        [ElementType.bool_t] = Of<bool>(),
        [ElementType.float16] = Of<Half>(),
        [ElementType.float64] = Of<double>(),
        [ElementType.uint32] = Of<uint>(),
        [ElementType.uint64] = Of<ulong>(),
        [ElementType.bfloat16] = Of<ushort>(),
    };

    public static ElementLayout Of(ElementType type) =>
        s_layouts.GetValueOrDefault(type)
        ?? throw new ArgumentException($"A tensor cannot have the element type {type}.", nameof(type));

    private static ElementLayout Of<T>() => new(typeof(T), Unsafe.SizeOf<T>(), count => new T[Length(count)]);

    /// <summary>A number of elements, as the length of an array or a span.</summary>
    public static int Length(long count) =>
        count <= Array.MaxLength
            ? (int)count
            : throw new NotSupportedException($"The tensor has {count} elements, more than an array holds.");
}
