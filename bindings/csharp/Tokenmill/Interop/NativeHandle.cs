using System.Runtime.InteropServices;

namespace Tokenmill.Interop;

/// <summary>Owns a native object, and keeps alive the memory which that object borrows.</summary>
internal sealed class NativeHandle : SafeHandle
{
    private readonly Action<IntPtr> _destroy;
    private Dictionary<string, NativeHandle>? _kept;

    private NativeHandle(IntPtr pointer, Action<IntPtr> destroy)
        : base(IntPtr.Zero, ownsHandle: true)
    {
        _destroy = destroy;
        SetHandle(pointer);
    }

    /// <summary>For an argument that may be null.</summary>
    public static NativeHandle Null { get; } = new(IntPtr.Zero, static _ => { });

    public override bool IsInvalid => handle == IntPtr.Zero;

    /// <summary>Takes the object that a call has made, or throws that call's error.</summary>
    public static NativeHandle Own(IntPtr result, IntPtr made, Action<IntPtr> destroy)
    {
        Check(result);
        return new NativeHandle(made, destroy);
    }

    /// <summary>Lends a handle that the caller may leave out, for the length of a call.</summary>
    public static NativeHandle Borrow(SafeHandle? owner)
    {
        if (owner is null)
        {
            return new NativeHandle(IntPtr.Zero, static _ => { });
        }
        bool added = false;
        owner.DangerousAddRef(ref added);
        return new NativeHandle(owner.DangerousGetHandle(), _ => owner.DangerousRelease());
    }

    /// <summary>Holds an array still until the handle and all that keep it are gone.</summary>
    public static NativeHandle Pin(Array array, out IntPtr address)
    {
        var pin = GCHandle.Alloc(array, GCHandleType.Pinned);
        address = pin.AddrOfPinnedObject();
        return new NativeHandle(GCHandle.ToIntPtr(pin), static held => GCHandle.FromIntPtr(held).Free());
    }

    /// <summary>Makes another handle outlive this one, in place of any kept under that name.</summary>
    public void Keep(string? name, NativeHandle other)
    {
        bool added = false;
        other.DangerousAddRef(ref added);
        Drop(name);
        (_kept ??= []).Add(name ?? "", other);
    }

    public void KeepAllOf(NativeHandle other)
    {
        foreach (var (name, kept) in other._kept ?? [])
        {
            Keep(name, kept);
        }
    }

    public void Drop(string? name)
    {
        if (_kept is not null && _kept.Remove(name ?? "", out NativeHandle? kept))
        {
            kept.DangerousRelease();
        }
    }

    /// <summary>Puts off destruction, by a finalizer or another thread, while lent memory is read.</summary>
    public Lease Hold()
    {
        bool added = false;
        DangerousAddRef(ref added);
        return new Lease(this);
    }

    protected override bool ReleaseHandle()
    {
        _destroy(handle);
        foreach (var (_, kept) in _kept ?? [])
        {
            kept.DangerousRelease();
        }
        _kept = null;
        return true;
    }

    public readonly ref struct Lease(NativeHandle held)
    {
        public void Dispose() => held.DangerousRelease();
    }
}
