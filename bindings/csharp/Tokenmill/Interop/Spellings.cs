// GenAI's documentation and its assembly spell some members differently. These let both compile.

using System.ComponentModel;

namespace Tokenmill.Interop;

/// <summary>Sets apart an overload that has the parameter names of GenAI's documentation. Never pass it.</summary>
[EditorBrowsable(EditorBrowsableState.Never)]
public readonly struct DocumentedNames;

/// <summary>Holds a tensor's method <c>Shape()</c>, which cannot share a class with its property.</summary>
[EditorBrowsable(EditorBrowsableState.Never)]
public abstract class TensorBase : NativeObject
{
    private readonly long[] _shape;

    private protected TensorBase(NativeHandle handle, long[] shape)
        : base(handle) => _shape = [.. shape];

    /// <summary>Gets a copy of the length of each dimension.</summary>
    public long[] Shape()
    {
        ThrowIfDisposed();
        return [.. _shape];
    }
}
