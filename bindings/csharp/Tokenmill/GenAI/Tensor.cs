using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Elements of one type, in row-major order, with a shape.</summary>
public class Tensor : TensorBase
{
    // The elements are in the array, or else in the caller's memory. They are never in the library's,
    // which a collection could free under a span.
    private readonly Array? _array;
    private readonly IntPtr _address;
    private readonly ElementType _type;
    private readonly long _count;

    /// <summary>Makes a tensor over the caller's memory.</summary>
    /// <param name="data">
    /// Not copied, so it must outlive the tensor and every generator given it. Null means new zeros.
    /// </param>
    /// <param name="shape">The length of each dimension.</param>
    /// <param name="type">The type of the elements.</param>
    public Tensor(IntPtr data, long[] shape, ElementType type)
        : this(data == IntPtr.Zero ? NewArray(shape, type) : null, data, shape, type)
    {
    }

    /// <summary>Makes a tensor over an array of any rank.</summary>
    /// <param name="data">Not copied, but pinned until the tensor and all that were given it are gone.</param>
    /// <param name="shape">The length of each dimension.</param>
    /// <param name="elementType">The type of the elements.</param>
    /// <exception cref="ArgumentException">The array has another type, or another length.</exception>
    public Tensor(Array data, long[] shape, ElementType elementType)
        : this(Fitting(data, shape, elementType), IntPtr.Zero, shape, elementType)
    {
    }

    private Tensor(Array? array, IntPtr address, long[] shape, ElementType type)
        : base(Create(array, address, shape, type), shape)
    {
        _array = array;
        _address = address;
        _type = type;
        _count = ElementsFromShape(shape);
    }

    /// <summary>A copy of the length of each dimension. <c>Shape()</c> works too.</summary>
    public new long[] Shape => base.Shape();

    /// <summary>The type of the elements.</summary>
    public ElementType ElementType => Type();

    /// <summary>The elements themselves, or a copy if the tensor was made over a pointer.</summary>
    public Array Data
    {
        get
        {
            ThrowIfDisposed();
            return _array ?? CopyOf(_address, Shape, _type);
        }
    }

    /// <summary>Multiplies the lengths of the dimensions.</summary>
    /// <exception cref="ArgumentOutOfRangeException">A length is negative.</exception>
    /// <exception cref="OverflowException">The product is too large.</exception>
    public static long ElementsFromShape(long[] shape)
    {
        ArgumentNullException.ThrowIfNull(shape);
        long count = 1;
        foreach (long length in shape)
        {
            ArgumentOutOfRangeException.ThrowIfNegative(length, nameof(shape));
            count = checked(count * length);
        }
        return count;
    }

    /// <summary>Gets the type of the elements.</summary>
    public ElementType Type()
    {
        ThrowIfDisposed();
        return _type;
    }

    /// <summary>Gets the number of elements.</summary>
    public long NumElements()
    {
        ThrowIfDisposed();
        return _count;
    }

    /// <summary>Gets the elements, with no copy.</summary>
    /// <typeparam name="T">A value type of the elements' size, with no references in it.</typeparam>
    /// <exception cref="InvalidCastException"><typeparamref name="T"/> is not such a type.</exception>
    public unsafe ReadOnlySpan<T> GetData<T>()
    {
        int length = ElementLayout.Length(NumElements());
        if (RuntimeHelpers.IsReferenceOrContainsReferences<T>() || Unsafe.SizeOf<T>() != ElementLayout.Of(_type).Size)
        {
            throw new InvalidCastException($"A tensor of {_type} cannot be read as {typeof(T)}.");
        }
        ref byte first = ref _array is null ? ref *(byte*)_address : ref MemoryMarshal.GetArrayDataReference(_array);
        return MemoryMarshal.CreateReadOnlySpan(ref Unsafe.As<byte, T>(ref first), length);
    }

    /// <summary>Moves the tensor that a call has made into an array, or throws that call's error.</summary>
    internal static Tensor Take(IntPtr result, IntPtr made)
    {
        using var native = NativeHandle.Own(result, made, OgaDestroyTensor);
        var type = (ElementType)Checked(OgaTensorGetType(native, out int code), code);
        long[] shape = new long[Checked(OgaTensorGetShapeRank(native, out nuint rank), rank)];
        Check(OgaTensorGetShape(native, shape, rank));
        Check(OgaTensorGetData(native, out IntPtr address));
        return new Tensor(CopyOf(address, shape, type), shape, type);
    }

    private static Array NewArray(long[] shape, ElementType type) =>
        ElementLayout.Of(type).NewArray(ElementsFromShape(shape));

    private static unsafe Array CopyOf(IntPtr address, long[] shape, ElementType type)
    {
        Array copy = NewArray(shape, type);
        fixed (byte* first = &MemoryMarshal.GetArrayDataReference(copy))
        {
            NativeMemory.Copy((void*)address, first, (nuint)(copy.LongLength * ElementLayout.Of(type).Size));
        }
        return copy;
    }

    private static Array Fitting(Array data, long[] shape, ElementType type)
    {
        ArgumentNullException.ThrowIfNull(data);
        Type expected = ElementLayout.Of(type).Type;
        Type? actual = data.GetType().GetElementType();
        if (actual != expected && !(type == ElementType.float16 && actual == typeof(ushort)))
        {
            throw new ArgumentException(
                $"A tensor of {type} needs an array of {expected}, not {actual}.", nameof(data));
        }
        long count = ElementsFromShape(shape);
        if (data.LongLength != count)
        {
            throw new ArgumentException(
                $"The shape [{string.Join(", ", shape)}] needs {count} elements, not {data.LongLength}.", nameof(data));
        }
        return data;
    }

    private static NativeHandle Create(Array? array, IntPtr address, long[] shape, ElementType type)
    {
        ArgumentNullException.ThrowIfNull(shape);
        using NativeHandle? pin = array is null ? null : NativeHandle.Pin(array, out address);
        var tensor = NativeHandle.Own(
            OgaCreateTensorFromBuffer(address, shape, (nuint)shape.Length, checked((int)type), out IntPtr made),
            made,
            OgaDestroyTensor);
        if (pin is not null)
        {
            tensor.Keep("elements", pin);
        }
        return tensor;
    }
}
