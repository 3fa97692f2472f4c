using System.Runtime.CompilerServices;

namespace Tokenmill.Interop;

/// <summary>
/// Awaiting this moves to a thread of its own, which ends when it is idle. A step of a model can block
/// for seconds, so on the thread pool a few chats would starve a server, and no more could be batched.
/// </summary>
internal sealed class ModelThread : INotifyCompletion
{
    private static readonly TimeSpan s_idleLimit = TimeSpan.FromSeconds(1);

    private readonly Queue<Action> _waiting = new();
    private bool _running;

    public bool IsCompleted => false;

    public ModelThread GetAwaiter() => this;

    public void GetResult()
    {
    }

    public void OnCompleted(Action continuation)
    {
        lock (_waiting)
        {
            _waiting.Enqueue(continuation);
            Monitor.Pulse(_waiting);
            if (!_running)
            {
                new Thread(Run) { IsBackground = true, Name = "Tokenmill" }.UnsafeStart();
                _running = true;
            }
        }
    }

    private void Run()
    {
        while (Take() is Action continuation)
        {
            continuation();
        }
    }

    private Action? Take()
    {
        lock (_waiting)
        {
            if (_waiting.Count == 0)
            {
                Monitor.Wait(_waiting, s_idleLimit);
            }
            _running = _waiting.TryDequeue(out Action? continuation);
            return continuation;
        }
    }
}
