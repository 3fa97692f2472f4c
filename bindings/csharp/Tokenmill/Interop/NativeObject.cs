using System.ComponentModel;
using System.Runtime.CompilerServices;

namespace Tokenmill.Interop;

/// <summary>
/// The base of the classes that own native memory. They may be disposed in any order, or left to
/// the garbage collector. Once disposed, they throw <see cref="ObjectDisposedException"/>.
/// </summary>
[EditorBrowsable(EditorBrowsableState.Never)]
public abstract class NativeObject : IDisposable
{
    private readonly NativeHandle _handle;
    // The handle's own flag will not do: it stays open for as long as anything keeps it.
    private volatile bool _disposed;

    private protected NativeObject(NativeHandle handle) => _handle = handle;

    internal bool IsDisposed => _disposed;

    internal NativeHandle Handle
    {
        get
        {
            ThrowIfDisposed();
            return _handle;
        }
    }

    /// <summary>Frees the native memory, as soon as no other object needs it.</summary>
    public void Dispose()
    {
        Dispose(disposing: true);
        GC.SuppressFinalize(this);
    }

    internal static NativeHandle HandleOf(
        NativeObject argument, [CallerArgumentExpression(nameof(argument))] string? name = null)
    {
        ArgumentNullException.ThrowIfNull(argument, name);
        return argument.Handle;
    }

    /// <summary>Frees the native memory. An override must call this.</summary>
    /// <param name="disposing">False when a finalizer calls.</param>
    protected virtual void Dispose(bool disposing)
    {
        _disposed = true;
        if (disposing)
        {
            _handle.Dispose();
        }
    }

    private protected void ThrowIfDisposed() => ObjectDisposedException.ThrowIf(_disposed, this);
}
